format: 1
agents:
  mine:
    expected: pass
    passed: 10
    trials: 10
    since: 2024-01-01
    version: 2.0.0
    fingerprint: 71befbbe8f1a
    run: "20240101-020000-764553-5f29"
    model: claude-haiku-4-5
    settings: bb8aa755b1a4
    subject: {skills/greet: 3aa45e30a47c, skills/greet/SKILL.md: 3aa45e30a47c}
    graders: {ending: 10, loads the skill: 10, canary: 10}
    figures: {turns: 2, seconds: 0.0137, tokens: 220, dollars: 0.0003}
