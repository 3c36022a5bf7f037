format: 1
agents:
  opencode:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 1.19.5
    fingerprint: 52fa3fe533cc
    run: "20261230-011310-048585-b24b"
    model: scripted
    graders:
      ending: 2
      tool_called: 2
      "the plugin's other hook was called": 2
      its permission.ask hook was called: 0
      canary: 2
    figures: {turns: 2, seconds: 38.2}
