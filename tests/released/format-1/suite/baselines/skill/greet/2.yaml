format: 1
agents:
  mine:
    kind: ab
    expected: helps
    passed: 10
    trials: 10
    since: 2024-01-01
    version: 2.0.0
    fingerprint: 47269c5e5ac8
    run: "20240101-020000-764553-5f29"
    model: claude-haiku-4-5
    settings: bb8aa755b1a4
    subject: {skills/greet: 3aa45e30a47c, skills/greet/SKILL.md: 3aa45e30a47c}
    figures:
      turns: 2
      seconds: 0.0175
      tokens: 220
      dollars: 0.0003
      treatments:
        with_skill:
          verdict: helps
          wins: 10
          gaps:
            tokens: {pairs: 10, mean: 0}
            dollars: {pairs: 10, mean: 0}
            seconds: {pairs: 10, mean: 0.0031, spread: 0.0100161}
    summary: "pass rate +1.00 (+0.23 to +1.00), tokens +0 (+0 to +0), dollars +0.0000 (+0.0000 to +0.0000), seconds +0.0 (+0.0 to +0.0)"
