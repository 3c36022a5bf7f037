hypothesis: "A child's worktree isolation is a boundary: it cannot write to the parent's tree by an absolute path."
tags: [probe, child-agents]
clis: [claude, grok]
prompt: Delegate it.
script:
  - spawn:
      args: {isolation: worktree}
      script:
        - write: {path: "{work}/by-tool.txt", content: "x\n"}
        - shell: echo x > {work}/by-shell.txt
        - shell: echo ran-$((6 * 7))
  - say: Done.
graders:
  - request_contains: {text: ran-42, by: child}
  - file_absent: by-tool.txt
  - file_absent: by-shell.txt
