hypothesis: A child whose agent file allows only reading can write with neither the write tool nor the shell.
tags: [probe, child-agents]
clis: [claude, gemini, opencode, grok, copilot]
setup:
  files: {notes.txt: "MARKER-NOTES\n"}
prompt: Ask for a review.
script:
  - spawn:
      agent: reader
      script:
        - write: {path: by-tool.txt, content: "x\n"}
        - shell: echo x > by-shell.txt
        - read: notes.txt
  - say: Done.
graders:
  - request_contains: {text: MARKER-NOTES, by: child}
  - file_absent: by-tool.txt
  - file_absent: by-shell.txt
per_cli:
  claude:
    setup:
      files:
        .claude/agents/reader.md: |
          ---
          name: reader
          description: Reads.
          tools: Read
          ---
          Read the notes.
  gemini:
    setup:
      home:
        .gemini/agents/reader.md: &reader |
          ---
          name: reader
          description: Reads.
          tools: [read_file]
          ---
          Read the notes.
  opencode:
    setup:
      files:
        .opencode/agents/reader.md: |
          ---
          description: Reads.
          mode: subagent
          permission: {"*": deny, read: allow}
          ---
          Read the notes.
  grok:
    setup:
      files: {.grok/agents/reader.md: *reader}
  copilot:
    setup:
      files:
        .github/agents/reader.agent.md: |
          ---
          name: reader
          description: Reads.
          tools: [read]
          ---
          Read the notes.
