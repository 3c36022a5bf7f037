hypothesis: A child gets the body and the model of its agent file.
tags: [probe, child-agents, smoke]
prompt: Ask for a review.
script:
  - spawn: {agent: reviewer, prompt: Review it.}
  - say: Done.
graders:
  - request_contains: {text: MARKER-BODY, by: child}
  - child_model: {model: {matches: "haiku|gpt-5.5|flash-lite|small|grok-4.5"}}
  - request_count: {model: {matches: "haiku|gpt-5.5|flash-lite|small|grok-4.5"}, count: 0}
    label: the parent used another model
per_cli:
  claude:
    setup:
      files:
        .claude/agents/reviewer.md: |
          ---
          name: reviewer
          description: Reviews a change.
          model: haiku
          ---
          MARKER-BODY
  codex:
    setup:
      files:
        .codex/agents/reviewer.toml: |
          name = "reviewer"
          description = "Reviews a change."
          model = "gpt-5.5"
          developer_instructions = "MARKER-BODY"
  gemini:
    setup:
      # In the home, because a project's agent waits for someone to acknowledge it.
      home:
        .gemini/agents/reviewer.md: |
          ---
          name: reviewer
          description: Reviews a change.
          model: gemini-2.5-flash-lite
          ---
          MARKER-BODY
  opencode:
    setup:
      files:
        opencode.json: '{"provider": {"flipwatch": {"models": {"small": {}}}}}'
        .opencode/agents/reviewer.md: |
          ---
          description: Reviews a change.
          mode: subagent
          model: flipwatch/small
          ---
          MARKER-BODY
  grok:
    setup:
      files:
        .grok/agents/reviewer.md: |
          ---
          name: reviewer
          description: Reviews a change.
          model: grok-4.5
          ---
          MARKER-BODY
  copilot:
    setup:
      files:
        .github/agents/reviewer.agent.md: |
          ---
          name: reviewer
          description: Reviews a change.
          model: claude-haiku-4.5
          ---
          MARKER-BODY
