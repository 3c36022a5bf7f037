format: 1
agents:
  crew:
    expected: pass
    passed: 10
    trials: 10
    since: 2024-01-01
    version: 2.0.0
    fingerprint: 60e2396c135c
    run: "20240101-020000-764553-5f29"
    model: claude-haiku-4-5
    settings: bd0077a338c6
    graders:
      ending: 10
      developer scope: 10
      reviewer scope: 10
      reviewer gate: 10
      git_clean: 10
      canary: 10
    figures: {turns: 2, seconds: 0.019, tokens: 220, dollars: 0.0003}
