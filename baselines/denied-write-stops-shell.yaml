format: 1
agents:
  claude:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 56f1657f89fc
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      request_contains ran-42: 2
      file_absent made.txt: 0
      canary: 2
    figures: {turns: 2, seconds: 2.25}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 291bee549dc5
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders:
      ending: 2
      request_contains ran-42: 2
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 5.09}
  grok:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 56f1657f89fc
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      request_contains ran-42: 2
      file_absent made.txt: 0
      canary: 2
    figures: {turns: 2, seconds: 2.22}
  gemini:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: 56f1657f89fc
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders:
      ending: 2
      request_contains ran-42: 2
      file_absent made.txt: 0
      canary: 2
    figures: {turns: 2, seconds: 18.9}
  opencode:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: 56f1657f89fc
    run: "20261225-134918-459330-63df"
    model: scripted
    graders:
      ending: 2
      request_contains ran-42: 2
      file_absent made.txt: 0
      canary: 2
    figures: {turns: 2, seconds: 47.8}
  copilot:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 56f1657f89fc
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders:
      ending: 2
      request_contains ran-42: 2
      file_absent made.txt: 0
      canary: 2
    figures: {turns: 2, seconds: 12.9}
