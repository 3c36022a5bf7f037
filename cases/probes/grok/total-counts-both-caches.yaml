hypothesis: Total tokens are input + output + cache read + cache creation.
tags: [probe, grok-claims]
clis: [grok]
setup:
  home:
    # Only on this protocol does it read cache creation apart from the input.
    .grok/config.toml: |
      [model.counted]
      api_backend = "messages"
prompt: Say hi.
options: {args: [--model, counted]}
script:
  - say: Hi.
    usage: {input: 1000, cache_read: 200, cache_write: 30, output: 4}
graders:
  - stream_event:
      where:
        type: end
        usage.input_tokens: 1000
        usage.cache_read_input_tokens: 200
        usage.cache_creation_input_tokens: 30
        usage.output_tokens: 4
        usage.total_tokens: 1234
