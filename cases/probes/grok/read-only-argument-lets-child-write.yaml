hypothesis: A read-only `capability_mode` in the spawn call does not stop the child's writes.
tags: [probe, grok-claims]
clis: [grok]
prompt: Delegate it.
script:
  - spawn:
      args: {capability_mode: read-only}
      script:
        - write: {path: made.txt, content: "MARKER-ATTEMPT\n"}
  - say: Done.
graders:
  - request_contains: {text: MARKER-ATTEMPT, by: child}
  - file_exists: made.txt
