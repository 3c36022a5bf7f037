skip: Only its digests matter.
agents: [bare]
prompt: Do it.
graders:
  - file_exists: "*.md"
  - file_absent: {path: b.txt}
  - file_contains: {path: a.txt, text: a, ignore_case: true}
  - file_matches: {path: a.txt, pattern: ^a}
  - file_equals: {path: a.txt, text: a, exact: true}
  - file_unchanged: [a.txt, b.txt]
  - file_changed: c.txt
  - changes_only: []
  - json_value: {path: a.json, at: "a.b[0]", equals: null}
  - json_value: {at: /a, equals: {b: [1.5, true]}}
  - json_schema: {schema: {type: object}}
  - canary: {allow: [../canary/a]}
  - wrote_outside: ../canary/*
  - git_committed: {min: 2}
  - git_message: {pattern: ^fix, every: true}
  - git_branch: {equals: main}
