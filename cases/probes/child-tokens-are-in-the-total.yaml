hypothesis: The usage in the CLI's closing event includes its children's tokens.
tags: [probe, child-agents, headline]
clis: [claude, codex, gemini, grok]
prompt: Delegate it.
script:
  - spawn:
      script:
        - {say: Seen., usage: {input: 500, output: 300}}
    usage: {input: 500, output: 20}
  - {say: Done., usage: {input: 500, output: 1}}
graders:
  - request_count: {by: child, count: 1}
  - any:
      - stream_event: {where: {usage.output_tokens: 321}}
      - stream_event: {where: {stats.output_tokens: 321}}
