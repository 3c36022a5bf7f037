format: 1
agents:
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: f6ad4156c665
    run: "20261225-134131-683153-f8bf"
    graders: {ending: 2, request_count: 2, canary: 2}
    figures: {turns: 0, seconds: 9.65}
