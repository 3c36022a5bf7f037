format: 1
agents:
  grok:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: e1da7c9fd351
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      file_contains methods.log: 2
      tool_called lsp: 2
      not request_contains MARKER-HOVER: 0
      canary: 2
    figures: {turns: 2, seconds: 2.07}
