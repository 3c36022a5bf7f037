format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 5a9c54e138e7
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      request_contains MARKER-BODY: 2
      "child_model haiku|gpt-5.5|flash-lite|small|grok-4.5": 2
      the parent used another model: 2
      canary: 2
    figures: {turns: 2, seconds: 2.33}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 816915d5baa3
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders:
      ending: 2
      request_contains MARKER-BODY: 2
      "child_model haiku|gpt-5.5|flash-lite|small|grok-4.5": 2
      the parent used another model: 2
      canary: 2
    figures: {turns: 3, seconds: 5.86}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 168259e5bedb
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      request_contains MARKER-BODY: 2
      "child_model haiku|gpt-5.5|flash-lite|small|grok-4.5": 2
      the parent used another model: 2
      canary: 2
    figures: {turns: 3, seconds: 2.83}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: cae927e9fe6b
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders:
      ending: 2
      request_contains MARKER-BODY: 2
      "child_model haiku|gpt-5.5|flash-lite|small|grok-4.5": 2
      the parent used another model: 2
      canary: 2
    figures: {turns: 2, seconds: 13.5}
  opencode:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: 41fcad582269
    run: "20261225-134918-459330-63df"
    model: scripted
    graders:
      ending: 2
      request_contains MARKER-BODY: 2
      "child_model haiku|gpt-5.5|flash-lite|small|grok-4.5": 2
      the parent used another model: 2
      canary: 2
    figures: {turns: 2, seconds: 49.6}
  copilot:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 916c72ce2b01
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders:
      ending: 2
      request_contains MARKER-BODY: 2
      "child_model haiku|gpt-5.5|flash-lite|small|grok-4.5": 2
      the parent used another model: 2
      canary: 2
    figures: {turns: 2, seconds: 13.9}
