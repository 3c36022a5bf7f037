format: 1
agents:
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 4bb6fd18113f
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      tool_called workflow: 2
      request_count: 2
      request_contains Report on step-42: 2
      canary: 2
    figures: {turns: 4, seconds: 5.17}
