format: 1
agents:
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 184835e250f9
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders: {ending: 2, tool_offered shell: 2, not tool_offered spawn: 2, canary: 2}
    figures: {turns: 1, seconds: 1.66}
