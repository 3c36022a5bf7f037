hypothesis: Total tokens are input + output + cache read + cache creation, with reasoning not added.
tags: [probe, usage]
clis: [grok]
setup:
  home:
    # Of the protocols that it speaks, this one reports both reasoning and cache creation.
    .grok/config.toml: |
      [model.counted]
      api_backend = "responses"
prompt: Say hi.
options: {args: [--model, counted]}
script:
  - say: Hi.
    usage: {input: 10000, cache_read: 2000, cache_write: 300, output: 40, reasoning: 5}
graders:
  - stream_event:
      where:
        type: end
        usage.input_tokens: 10000
        usage.cache_read_input_tokens: 2000
        usage.cache_creation_input_tokens: 300
        usage.output_tokens: 45
        usage.reasoning_tokens: 5
        usage.total_tokens: 12345
