format: 1
agents:
  claude:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 263ccfb6bd2a
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      tool_called write: 2
      "stream_event type=result permission_denials.0.tool_name=Write": 0
      canary: 2
    figures: {turns: 2, seconds: 2.21}
