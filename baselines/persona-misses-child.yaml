format: 1
agents:
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 5c667f78ce8d
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      request_contains MARKER-BODY: 2
      not request_contains MARKER-PERSONA: 2
      canary: 2
    figures: {turns: 3, seconds: 2.61}
