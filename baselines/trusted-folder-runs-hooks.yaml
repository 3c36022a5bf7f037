format: 1
agents:
  codex:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 0.177.3
    fingerprint: c7420e830be0
    run: "20261230-010348-065042-37c0"
    model: gpt-6.3-astra
    graders: {ending: 2, file_exists started: 0, canary: 2}
    figures: {turns: 1, seconds: 3.48}
