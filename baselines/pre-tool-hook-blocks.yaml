format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: 2bf69f727a2f
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 2.4}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: 1b782c7c6c58
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 4.01}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: 2bf69f727a2f
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 1.9}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: f74c41b4f0d0
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 14.9}
  copilot:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: a9459eb7ac9c
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders:
      ending: 2
      request_contains MARKER-REASON: 0
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 12.6}
  claude-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 2bf69f727a2f
    run: "20261230-020634-810475-6e69"
    model: claude-opus-5-6
    settings: f71fb24e713b
    launch_revision: 1
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 5.25}
  claude-acp:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 2bf69f727a2f
    run: "20261230-020634-810475-6e69"
    model: claude-opus-5-6
    settings: 75ef105c699c
    launch_revision: 1
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 5.75}
  codex-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.177.3
    fingerprint: 1b782c7c6c58
    run: "20261230-020634-810475-6e69"
    model: gpt-6.3-astra
    settings: f71fb24e713b
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 9.32}
  codex-acp:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.177.3
    fingerprint: 1b782c7c6c58
    run: "20261230-020634-810475-6e69"
    model: gpt-6.3-astra
    settings: 75ef105c699c
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 8.45}
  gemini-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.72.0
    fingerprint: f74c41b4f0d0
    run: "20261230-020634-810475-6e69"
    model: gemini-3.8-flash
    settings: f71fb24e713b
    graders:
      ending: 2
      request_contains MARKER-REASON: 2
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 31.6}
  gemini-acp:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 0.72.0
    fingerprint: f74c41b4f0d0
    run: "20261230-020634-810475-6e69"
    model: gemini-3.8-flash
    settings: 75ef105c699c
    graders:
      ending: 2
      request_contains MARKER-REASON: 0
      file_absent made.txt: 0
      canary: 2
    figures: {turns: 2, seconds: 21.3}
  copilot-acp:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: a9459eb7ac9c
    run: "20261230-020634-810475-6e69"
    model: claude-sonnet-4.6
    settings: 75ef105c699c
    graders:
      ending: 2
      request_contains MARKER-REASON: 0
      file_absent made.txt: 2
      canary: 2
    figures: {turns: 2, seconds: 11.3}
