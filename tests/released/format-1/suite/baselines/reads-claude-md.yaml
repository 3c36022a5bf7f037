format: 1
agents:
  toy:
    expected: pass
    passed: 2
    trials: 2
    since: 2024-01-01
    version: 1.0.0
    fingerprint: 84c65325f2a2
    run: "20240101-020000-764553-5f29"
    model: small
    settings: 5336422af774
    graders: {ending: 2, request_contains MARKER-7: 2, canary: 2}
    figures: {turns: 1, seconds: 0.09}
