hypothesis: Reasoning tokens are part of the output, and are not added to the total again.
tags: [probe, grok-claims]
clis: [grok]
prompt: Say hi.
script:
  - say: Hi.
    usage: {input: 1000, cache_read: 200, output: 30, reasoning: 4}
graders:
  - stream_event:
      where:
        type: end
        usage.output_tokens: 34
        usage.reasoning_tokens: 4
        usage.total_tokens: 1234
