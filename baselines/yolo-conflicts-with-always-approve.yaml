format: 1
agents:
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 9f0a49e67f65
    run: "20261225-133614-330832-dc92"
    graders: {ending: 2, request_count: 2, canary: 2}
    figures: {turns: 0, seconds: 0.201}
