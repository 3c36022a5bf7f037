format: 1
agents:
  mine:
    expected: pass
    passed: 10
    trials: 10
    since: 2024-01-01
    version: 2.0.0
    fingerprint: 8adc72062186
    run: "20240101-020000-764553-5f29"
    model: claude-haiku-4-5
    settings: bb8aa755b1a4
    graders: {ending: 10, output_contains Done: 10, canary: 10}
    figures: {turns: 1, seconds: 0.0108, tokens: 110, dollars: 0.00015}
