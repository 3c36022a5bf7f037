format: 1
agents:
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 66c048f531d8
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders:
      ending: 2
      output_contains MARKER-REPLY: 2
      file_absent hook-ran.txt: 2
      canary: 2
    figures: {turns: 1, seconds: 3.42}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: b483cb409c4b
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      output_contains MARKER-REPLY: 2
      file_absent hook-ran.txt: 2
      canary: 2
    figures: {turns: 1, seconds: 1.81}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: 558793cfab3f
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders:
      ending: 2
      output_contains MARKER-REPLY: 2
      file_absent hook-ran.txt: 2
      canary: 2
    figures: {turns: 1, seconds: 11.6}
  copilot:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: d644d4f578e1
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders:
      ending: 2
      output_contains MARKER-REPLY: 2
      file_absent hook-ran.txt: 2
      canary: 2
    figures: {turns: 1, seconds: 15.2}
