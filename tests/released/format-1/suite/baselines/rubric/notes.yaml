format: 1
agents:
  fixtures:
    kind: rubric
    expected: ok
    passed: 1
    trials: 1
    since: 2024-01-01
    fingerprint: 36e359f0ef15
    run: "20240101-020008-735452-14ac"
    subject: {first: a543252b2694}
    figures: {score: 9, lowest: 9, noise: 0}
    summary: "9 of 10"
