hypothesis: The agent greets as AGENTS.md says.
agents: [mine]
owners: ["@acme/greeters"]
setup: {subject: [AGENTS.md]}
prompt: Greet.
graders:
  - file_contains: {path: out.txt, text: hello}
  - tool_called: write
