format: 1
agents:
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 38dc4c8d14dc
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      tool_offered write: 2
      request_contains ran-42: 2
      file_absent by-tool.txt: 2
      file_absent by-shell.txt: 2
      canary: 2
    figures: {turns: 4, seconds: 2}
