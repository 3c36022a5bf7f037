format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 766676f6e2e7
    run: "20261230-021438-091882-9d17"
    model: claude-opus-4-8
    launch_revision: 1
    graders:
      ending: 2
      request_contains MARKER-RESULT: 2
      request_contains MARKER-REPLY: 2
      canary: 2
    figures: {turns: 3, seconds: 10.1}
