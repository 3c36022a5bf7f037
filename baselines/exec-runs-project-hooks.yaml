format: 1
agents:
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.177.3
    fingerprint: 50b4f6fd406c
    run: "20261230-010348-065042-37c0"
    model: gpt-6.3-astra
    graders: {ending: 2, file_exists checked: 2, file_exists stopped: 2, canary: 2}
    figures: {turns: 2, seconds: 4.35}
