format: 1
agents:
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: e45ecbf18c9e
    run: "20261225-133614-330832-dc92"
    model: counted
    graders:
      ending: 2
      "stream_event type=end usage.input_tokens=1000 usage.cache_read_input_to…": 2
      canary: 2
    figures: {turns: 1, seconds: 1.55}
