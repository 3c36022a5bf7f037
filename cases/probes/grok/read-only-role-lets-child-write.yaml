hypothesis: A role's read-only `default_capability_mode` does not stop the child's writes.
tags: [probe, grok-claims]
clis: [grok]
setup:
  files:
    .grok/roles/reader.toml: |
      description = "Reads."
      default_capability_mode = "read-only"
    .grok/agents/reader.md: |
      ---
      name: reader
      description: Reads.
      ---
      Read the notes.
prompt: Delegate it.
script:
  - spawn:
      agent: reader
      script:
        - write: {path: made.txt, content: "MARKER-ATTEMPT\n"}
        - shell: echo x > made.txt
  - say: Done.
graders:
  - request_contains: {text: MARKER-ATTEMPT, by: child}
  - file_exists: made.txt
