format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 255ef1c876d1
    run: "20261230-012036-211629-6417"
    model: claude-opus-5-6
    launch_revision: 1
    graders: {ending: 2, request_size: 2, canary: 2}
    figures: {turns: 1, seconds: 3.65}
