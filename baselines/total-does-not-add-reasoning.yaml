format: 1
agents:
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 4b76c1dd3746
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      "stream_event type=end usage.output_tokens=34 usage.reasoning_tokens=4 u…": 2
      canary: 2
    figures: {turns: 1, seconds: 1.62}
