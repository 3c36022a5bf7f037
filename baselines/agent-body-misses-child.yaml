format: 1
agents:
  grok:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 31bed3d8def8
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      tool_called spawn: 2
      not request_contains MARKER-BODY: 0
      canary: 2
    figures: {turns: 3, seconds: 2.96}
