format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: f3248b67b643
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      "request_matches (- |<name>)marker-skill": 2
      request_contains MARKER-BODY: 2
      canary: 2
    figures: {turns: 2, seconds: 1.9}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 05ae6a224bb3
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders:
      ending: 2
      "request_matches (- |<name>)marker-skill": 2
      request_contains MARKER-BODY: 2
      canary: 2
    figures: {turns: 2, seconds: 4.7}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: f6f5b545dedd
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      "request_matches (- |<name>)marker-skill": 2
      request_contains MARKER-BODY: 2
      canary: 2
    figures: {turns: 2, seconds: 2.32}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: ad8d6a0acadc
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders:
      ending: 2
      "request_matches (- |<name>)marker-skill": 2
      request_contains MARKER-BODY: 2
      canary: 2
    figures: {turns: 2, seconds: 13.4}
