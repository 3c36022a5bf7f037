format: 1
agents:
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.72.0
    fingerprint: a2048f8f2fd2
    run: "20261230-010348-065042-37c0"
    model: gemini-3.8-flash
    graders: {ending: 2, file_exists a: 2, canary: 2}
    figures: {turns: 2, seconds: 19.8}
