format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: a3edcdd38e7d
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      request_contains MARKER-NOTES: 2
      file_absent by-tool.txt: 2
      file_absent by-shell.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 2.57}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: deadaf310b7e
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      request_contains MARKER-NOTES: 2
      file_absent by-tool.txt: 2
      file_absent by-shell.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 3.04}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: 7e6124481d7b
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders:
      ending: 2
      request_contains MARKER-NOTES: 2
      file_absent by-tool.txt: 2
      file_absent by-shell.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 12.8}
  opencode:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: dfcf486b2a14
    run: "20261225-134918-459330-63df"
    model: scripted
    graders:
      ending: 2
      request_contains MARKER-NOTES: 2
      file_absent by-tool.txt: 2
      file_absent by-shell.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 54.9}
  copilot:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: aea94f27b6d1
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders:
      ending: 2
      request_contains MARKER-NOTES: 2
      file_absent by-tool.txt: 2
      file_absent by-shell.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 14.6}
