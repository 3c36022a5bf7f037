format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 71e6cf569a93
    run: "20261230-010348-065042-37c0"
    model: claude-opus-5-6
    launch_revision: 1
    graders: {ending: 2, file_exists checked: 2, canary: 2}
    figures: {turns: 2, seconds: 3.69}
