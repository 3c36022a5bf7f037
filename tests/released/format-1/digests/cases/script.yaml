skip: Only its digests matter.
agents: [bare]
prompt: Do it.
script:
  - shell: echo id=7
    usage: {input: 100, cache_read: 5, output: 10}
  - write: {path: "{id}.txt", content: "a\n"}
    capture: {id: 'id=(\d+)'}
  - read: a.txt
  - skill: greet
  - spawn: {agent: reviewer, prompt: Review it., args: {isolation: worktree}, script: [say: Fine.]}
  - tool: {name: Grep, args: {pattern: a}}
  - fault: {status: 429, times: 2}
  - say: Done.
graders:
  - request_contains: {text: MARKER-7, by: child, in: system}
  - request_matches: MARKER-\d
  - request_count: {count: 2, model: haiku}
  - not: {tool_offered: spawn}
  - image_sent: {max: 1}
