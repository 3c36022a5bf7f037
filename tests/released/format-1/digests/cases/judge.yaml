skip: Only its digests matter.
agents: [bare]
prompt: Do it.
graders:
  - judge: It is polite.
  - judge: {that: [It is short., It is true.], files: ["*.md"]}
