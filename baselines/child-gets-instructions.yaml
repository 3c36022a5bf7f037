format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 60608730d472
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders: {ending: 2, request_contains MARKER-PROJECT: 2, canary: 2}
    figures: {turns: 2, seconds: 2.31}
