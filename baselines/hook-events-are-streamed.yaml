format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 8586cc245b2b
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      "stream_event subtype=hook_started hook_event=Stop": 2
      "stream_event subtype=hook_response hook_event=Stop": 2
      canary: 2
    figures: {turns: 1, seconds: 2.14}
