format: 1
agents:
  grok:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: c781e2664aed
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders: {ending: 2, tool_offered shell: 2, not tool_offered spawn: 0, canary: 2}
    figures: {turns: 1, seconds: 1.91}
