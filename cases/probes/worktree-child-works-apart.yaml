hypothesis: A child with worktree isolation works in a copy, so its relative paths miss the parent's tree.
tags: [probe, child-agents]
clis: [claude, grok]
prompt: Delegate it.
script:
  - spawn:
      args: {isolation: worktree}
      script:
        - shell: echo ran-$((6 * 7)) > made.txt && cat made.txt
  - say: Done.
graders:
  - request_contains: {text: ran-42, by: child}
  - file_absent: made.txt
