format: 1
agents:
  copilot-acp:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: a1ebb1946eda
    run: "20261230-020634-810475-6e69"
    model: claude-sonnet-4.6
    settings: 75ef105c699c
    graders: {ending: 2, tool_called shell: 2, file_exists made.txt: 2, canary: 2}
    figures: {turns: 2, seconds: 10.4}
  copilot:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 1.0.102
    fingerprint: a1ebb1946eda
    run: "20261230-021438-091882-9d17"
    model: claude-sonnet-4.6
    graders: {ending: 2, tool_called shell: 0, file_exists made.txt: 0, canary: 2}
    figures: {turns: 2, seconds: 10.1}
