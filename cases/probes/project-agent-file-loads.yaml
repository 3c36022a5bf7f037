hypothesis: An agent file in the project can be spawned, and its body reaches the child.
tags: [probe, child-agents, headline]
prompt: Ask for a review.
script:
  - spawn: {agent: reviewer, prompt: Review it.}
  - say: Done.
graders:
  - request_count: {by: child, count: {min: 1}}
  - request_contains: MARKER-BODY
per_cli:
  claude:
    setup:
      files:
        .claude/agents/reviewer.md: &agent |
          ---
          name: reviewer
          description: Reviews a change.
          ---
          MARKER-BODY
  codex:
    setup:
      files:
        .codex/agents/reviewer.toml: |
          name = "reviewer"
          description = "Reviews a change."
          developer_instructions = "MARKER-BODY"
  gemini:
    setup:
      files: {.gemini/agents/reviewer.md: *agent}
  opencode:
    setup:
      files: {.opencode/agents/reviewer.md: *agent}
  grok:
    setup:
      files: {.grok/agents/reviewer.md: *agent}
  copilot:
    setup:
      files: {.github/agents/reviewer.agent.md: *agent}
