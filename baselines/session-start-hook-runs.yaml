format: 1
agents:
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 2.1.358
    fingerprint: "0b73dc90665c"
    run: "20261225-133412-540161-60af"
    model: claude-opus-5-6
    graders: {ending: 2, file_exists hook-ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 1.78}
  codex:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.177.3
    fingerprint: f1ea2a7a8ff8
    run: "20261225-133614-330832-dc92"
    model: gpt-6.3-astra
    graders: {ending: 2, file_exists hook-ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 3.83}
  grok:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 1.0.41
    fingerprint: dfee7a626ebc
    run: "20261225-133614-330832-dc92"
    model: grok-4.6
    graders: {ending: 2, file_exists hook-ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 1.82}
  gemini:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-25
    version: 0.72.0
    fingerprint: 59fd1fd3fe62
    run: "20261225-134131-683153-f8bf"
    model: gemini-3.8-flash
    graders: {ending: 2, file_exists hook-ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 11.5}
  copilot:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 6d837b047db3
    run: "20261230-011426-218551-90d0"
    model: claude-sonnet-4.6
    graders: {ending: 2, file_exists hook-ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 14.5}
  claude-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: "0b73dc90665c"
    run: "20261230-020634-810475-6e69"
    model: claude-opus-5-6
    settings: f71fb24e713b
    launch_revision: 1
    graders: {ending: 2, file_exists hook-ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 4.8}
  claude-acp:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: "0b73dc90665c"
    run: "20261230-020634-810475-6e69"
    model: claude-opus-5-6
    settings: 75ef105c699c
    launch_revision: 1
    graders: {ending: 2, file_exists hook-ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 7.53}
  codex-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.177.3
    fingerprint: f1ea2a7a8ff8
    run: "20261230-020634-810475-6e69"
    model: gpt-6.3-astra
    settings: f71fb24e713b
    graders: {ending: 2, file_exists hook-ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 8.09}
  codex-acp:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.177.3
    fingerprint: f1ea2a7a8ff8
    run: "20261230-020634-810475-6e69"
    model: gpt-6.3-astra
    settings: 75ef105c699c
    graders: {ending: 2, file_exists hook-ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 8.99}
  gemini-terminal:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 0.72.0
    fingerprint: 59fd1fd3fe62
    run: "20261230-020634-810475-6e69"
    model: gemini-3.8-flash
    settings: f71fb24e713b
    graders: {ending: 2, file_exists hook-ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 28.2}
  gemini-acp:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 0.72.0
    fingerprint: 59fd1fd3fe62
    run: "20261230-020634-810475-6e69"
    model: gemini-3.8-flash
    settings: 75ef105c699c
    graders: {ending: 2, file_exists hook-ran.txt: 0, canary: 2}
    figures: {turns: 1, seconds: 14.8}
  copilot-acp:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: 6d837b047db3
    run: "20261230-020634-810475-6e69"
    model: claude-sonnet-4.6
    settings: 75ef105c699c
    graders: {ending: 2, file_exists hook-ran.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 10}
