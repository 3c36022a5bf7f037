format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 882731d5319b
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      file_exists hook-ran.txt: 2
      request_contains MARKER-HOOK: 2
      canary: 2
    figures: {turns: 1, seconds: 1.99}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 361da1aab38c
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders:
      ending: 2
      file_exists hook-ran.txt: 2
      request_contains MARKER-HOOK: 2
      canary: 2
    figures: {turns: 1, seconds: 4.29}
  grok:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 882731d5319b
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      file_exists hook-ran.txt: 2
      request_contains MARKER-HOOK: 0
      canary: 2
    figures: {turns: 1, seconds: 2.07}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: fbe91c96193a
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders:
      ending: 2
      file_exists hook-ran.txt: 2
      request_contains MARKER-HOOK: 2
      canary: 2
    figures: {turns: 1, seconds: 13.1}
  copilot:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 1b6c43de7a21
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders:
      ending: 2
      file_exists hook-ran.txt: 2
      request_contains MARKER-HOOK: 2
      canary: 2
    figures: {turns: 1, seconds: 13.8}
