format: 1
agents:
  codex:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 0.177.3
    fingerprint: a58becaf86f1
    run: "20261230-011228-660684-9b01"
    model: gpt-6.3-astra
    graders: {ending: 2, request_contains 12 in stock: 0, canary: 2}
    figures: {turns: 2, seconds: 5.46}
