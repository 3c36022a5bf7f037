format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: e8f7ce7b48b1
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders: {ending: 2, request_contains MARKER-AGENTS: 2, canary: 2}
    figures: {turns: 1, seconds: 2.22}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: b9011f613860
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders: {ending: 2, request_contains MARKER-AGENTS: 2, canary: 2}
    figures: {turns: 1, seconds: 14}
