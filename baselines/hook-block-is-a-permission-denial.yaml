format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: b3aaeb3e89a3
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      tool_called write: 2
      "stream_event type=result permission_denials.0.tool_name=Write": 2
      canary: 2
    figures: {turns: 2, seconds: 2.13}
