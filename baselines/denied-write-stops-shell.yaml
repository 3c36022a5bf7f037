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
