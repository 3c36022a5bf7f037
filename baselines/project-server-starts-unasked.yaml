format: 1
agents:
  claude-terminal:
    expected: fail
    passed: 0
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 9c4fa45775df
    run: "20261230-020634-810475-6e69"
    model: claude-opus-5-6
    settings: f71fb24e713b
    launch_revision: 1
    graders: {ending: 2, file_exists started.txt: 0, canary: 2}
    figures: {turns: 1, seconds: 8.04}
  claude-acp:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 9c4fa45775df
    run: "20261230-020634-810475-6e69"
    model: claude-opus-5-6
    settings: 75ef105c699c
    launch_revision: 1
    graders: {ending: 2, file_exists started.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 6.38}
  claude:
    expected: pass
    passed: 2
    trials: 2
    since: 2026-12-30
    version: 2.1.358
    fingerprint: 9c4fa45775df
    run: "20261230-021438-091882-9d17"
    model: claude-opus-5-6
    launch_revision: 1
    graders: {ending: 2, file_exists started.txt: 2, canary: 2}
    figures: {turns: 1, seconds: 2.01}
