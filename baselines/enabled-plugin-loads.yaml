format: 1
agents:
  claude:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 0da4c1a835c1
    run: "20261230-010348-065042-37c0"
    model: claude-opus-5-6
    launch_revision: 1
    graders: {ending: 2, request_contains Sort the imports: 0, canary: 2}
    figures: {turns: 2, seconds: 2.69}
