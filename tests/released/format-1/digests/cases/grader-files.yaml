skip: Only its digests matter.
agents: [bare]
prompt: Do it.
graders:
  - file_equals: {path: a.txt, same_as: fixtures/prompt.txt}
  - json_schema: {path: a.json, schema_file: fixtures/schema.json}
  - python: {function: "fixtures/grader.py:is_short", args: {limit: 20}, timeout: 10}
  - run: {command: sh check, copy: [{from: fixtures/app, to: hidden}], files: {check: "true"}}
