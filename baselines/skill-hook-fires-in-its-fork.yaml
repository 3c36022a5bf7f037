format: 1
agents:
  claude:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: c2f05b8cf1cb
    run: "20261230-021438-091882-9d17"
    model: claude-opus-5-6
    launch_revision: 1
    graders:
      ending: 2
      request_contains MARKER-SKILL: 2
      file_exists listed: 2
      file_exists hooked: 0
      canary: 2
    figures: {turns: 2, seconds: 2.85}
