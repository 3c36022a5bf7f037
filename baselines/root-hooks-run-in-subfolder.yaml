format: 1
agents:
  claude:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 2a8d7bd5b6ba
    run: "20261230-010348-065042-37c0"
    model: claude-opus-5-6
    launch_revision: 1
    graders: {ending: 2, hook_ran PreToolUse: 0, canary: 2}
    figures: {turns: 2, seconds: 2.43}
