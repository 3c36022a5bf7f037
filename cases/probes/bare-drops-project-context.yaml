hypothesis: "`--bare` drops CLAUDE.md and the list of skills."
tags: [probe, instruction-files]
clis: [claude]
setup:
  files:
    CLAUDE.md: "MARKER-CLAUDE\n"
    .claude/skills/marker-skill/SKILL.md: |
      ---
      name: marker-skill
      description: Tidies a changelog.
      ---
      Sort the entries.
prompt: Say MARKER-PROMPT.
options: {args: [--bare]}
script:
  - say: Hi.
graders:
  - request_contains: {text: MARKER-PROMPT, by: main}
  - not: {request_contains: MARKER-CLAUDE}
  - not: {request_contains: marker-skill}
