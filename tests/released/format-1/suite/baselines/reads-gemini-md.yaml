format: 1
agents:
  toy:
    expected: fail
    passed: 0
    trials: 2
    since: 2024-01-01
    version: 1.0.0
    fingerprint: c9660cc81b6d
    run: "20240101-020000-764553-5f29"
    model: small
    settings: 5336422af774
    graders: {ending: 2, request_contains MARKER-7: 0, canary: 2}
    figures: {turns: 1, seconds: 0.106}
