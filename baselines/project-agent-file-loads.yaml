format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 1112dd01c846
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      request_count: 2
      request_contains MARKER-BODY: 2
      canary: 2
    figures: {turns: 2, seconds: 2.82}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 8038ec0e196e
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders:
      ending: 2
      request_count: 2
      request_contains MARKER-BODY: 2
      canary: 2
    figures: {turns: 3, seconds: 5.64}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: ee8ff79a3a6a
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      request_count: 2
      request_contains MARKER-BODY: 2
      canary: 2
    figures: {turns: 3, seconds: 2.79}
  gemini:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: b6c230c2ce3a
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders:
      ending: 2
      request_count: 0
      request_contains MARKER-BODY: 0
      canary: 2
    figures: {turns: 2, seconds: 15.6}
  opencode:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.19.5
    fingerprint: 5d6dcaf08eab
    run: "20261225-134918-459330-63df"
    model: scripted
    graders:
      ending: 2
      request_count: 2
      request_contains MARKER-BODY: 2
      canary: 2
    figures: {turns: 2, seconds: 70.2}
  copilot:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 5d4aa27f88ba
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders:
      ending: 2
      request_count: 2
      request_contains MARKER-BODY: 2
      canary: 2
    figures: {turns: 2, seconds: 15.5}
