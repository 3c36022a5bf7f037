format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 24fc90c74be6
    run: "20261230-013608-959992-cd81"
    model: claude-opus-5-6
    launch_revision: 1
    graders: {ending: 2, tool_called: 2, canary: 2}
    figures: {turns: 2, seconds: 2.57}
