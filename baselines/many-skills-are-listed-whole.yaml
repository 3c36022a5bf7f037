format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 82ed74782d6e
    run: "20261230-010348-065042-37c0"
    model: claude-sonnet-5-6
    launch_revision: 1
    graders: {ending: 2, all 25 descriptions end as they were written: 2, canary: 2}
    figures: {turns: 1, seconds: 2.42}
