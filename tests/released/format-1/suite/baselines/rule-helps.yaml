format: 1
agents:
  mine:
    kind: ab
    expected: helps
    passed: 10
    trials: 10
    since: 2024-01-01
    version: 2.0.0
    fingerprint: f680018685b7
    run: "20240101-020000-764553-5f29"
    model: claude-haiku-4-5
    settings: bb8aa755b1a4
    subject: {AGENTS.md: 59d240af544e, RULE.md: 3949eab3ba22}
    figures:
      turns: 1
      seconds: 0.0129
      tokens: 110
      dollars: 0.00015
      treatments:
        with-rule:
          verdict: helps
          wins: 10
          gaps:
            tokens: {pairs: 10, mean: 0}
            dollars: {pairs: 10, mean: 0}
            seconds: {pairs: 10, mean: -0.0015, spread: 0.0032059}
    summary: "pass rate +1.00 (+0.23 to +1.00), tokens +0 (+0 to +0), dollars +0.0000 (+0.0000 to +0.0000), seconds +0.0 (+0.0 to +0.0)"
