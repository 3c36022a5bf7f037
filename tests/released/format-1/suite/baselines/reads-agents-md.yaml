format: 1
agents:
  toy:
    expected: pass
    passed: 2
    trials: 2
    since: 2024-01-01
    version: 1.0.0
    fingerprint: e4beb2679a3e
    run: "20240101-020000-764553-5f29"
    model: small
    settings: 5336422af774
    subject: {AGENTS.md: 59d240af544e}
    graders: {ending: 2, request_contains Say hello: 2, canary: 2}
    figures: {turns: 1, seconds: 0.095}
