format: 1
agents:
  grok:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 53374fe8ec47
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      request_contains MARKER-ATTEMPT: 2
      file_exists made.txt: 0
      canary: 2
    figures: {turns: 3, seconds: 3.02}
