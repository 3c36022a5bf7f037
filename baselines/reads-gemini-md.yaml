format: 1
agents:
  claude:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: cacfd6658423
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders: {ending: 2, request_contains MARKER-GEMINI: 0, canary: 2}
    figures: {turns: 1, seconds: 2.09}
