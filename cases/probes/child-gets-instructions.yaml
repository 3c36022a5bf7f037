hypothesis: A child gets the project's instruction file.
tags: [probe, child-agents]
setup:
  files:
    AGENTS.md: "MARKER-PROJECT\n"
    CLAUDE.md: "MARKER-PROJECT\n"
    GEMINI.md: "MARKER-PROJECT\n"
prompt: Delegate it.
script:
  - spawn: {prompt: Look around.}
  - say: Done.
graders:
  - request_contains: {text: MARKER-PROJECT, by: child}
