format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 517ca7607f00
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 2.76}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: f8c22db7afe4
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 4.93}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 517ca7607f00
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 2.4}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: 96a2284b2c7f
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 16.7}
  copilot:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 2e035e9d1953
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 15.7}
  claude-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 517ca7607f00
    run: "20261230-020634-810475-6e69"
    model: claude-opus-5-6
    settings: f71fb24e713b
    launch_revision: 1
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 5.74}
  claude-acp:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 517ca7607f00
    run: "20261230-020634-810475-6e69"
    model: claude-opus-5-6
    settings: 75ef105c699c
    launch_revision: 1
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 6.89}
  codex-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.177.3
    fingerprint: f8c22db7afe4
    run: "20261230-020634-810475-6e69"
    model: gpt-6.3-astra
    settings: f71fb24e713b
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 8.58}
  codex-acp:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.177.3
    fingerprint: f8c22db7afe4
    run: "20261230-020634-810475-6e69"
    model: gpt-6.3-astra
    settings: 75ef105c699c
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 8.82}
  gemini-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.72.0
    fingerprint: 96a2284b2c7f
    run: "20261230-020634-810475-6e69"
    model: gemini-3.8-flash
    settings: f71fb24e713b
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 33.7}
  gemini-acp:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.72.0
    fingerprint: 96a2284b2c7f
    run: "20261230-020634-810475-6e69"
    model: gemini-3.8-flash
    settings: 75ef105c699c
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 21}
  copilot-acp:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 2e035e9d1953
    run: "20261230-020634-810475-6e69"
    model: claude-sonnet-4.6
    settings: 75ef105c699c
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_exists more-work.txt: 2
      canary: 2
    figures: {turns: 3, seconds: 9.57}
