format: 1
agents:
  claude:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 4f2bb62acdde
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      request_contains ran-42: 2
      file_absent by-tool.txt: 2
      file_absent by-shell.txt: 0
      canary: 2
    figures: {turns: 2, seconds: 4.23}
  grok:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 4f2bb62acdde
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      request_contains ran-42: 2
      file_absent by-tool.txt: 0
      file_absent by-shell.txt: 0
      canary: 2
    figures: {turns: 3, seconds: 2.85}
