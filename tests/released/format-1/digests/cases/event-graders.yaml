skip: Only its digests matter.
agents: [bare]
prompt: Do it.
graders:
  - output_contains: {text: done, ignore_case: true, prompt_index: 0}
  - output_matches: ^Done
  - stream_contains: result
  - stream_matches: res.lt
  - stream_event: {where: {type: usage}, has: [usage.output_tokens], count: 2}
  - tool_called: {tool: shell, target: {matches: ^pytest}, args: {command: q}, failed: false, count: {max: 3}}
  - tool_not_called: {tool: write, by: child}
  - tool_order: [read, {tool: write, target: app.py}]
  - stub_called: {command: gh, args: [pr, create], count: 1}
  - turns: 8
  - tokens: {of: output, max: 2000}
  - cost: 0.5
  - duration: {min: 1, max: 60}
  - child_model: haiku
  - run: {command: make test, exit: nonzero, stdout: ok, stdin: output, env: {A: b}, timeout: 5}
    label: tests fail
  - any: [git_clean, {all: [{file_exists: a}, {not: {file_exists: b}}]}]
setup: {stubs: {gh: ok}}
