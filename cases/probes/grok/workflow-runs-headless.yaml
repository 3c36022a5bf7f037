hypothesis: A script in `.grok/workflows` runs headless.
tags: [probe, grok-claims]
clis: [grok]
setup:
  files:
    .grok/workflows/survey.rhai: |
      let meta = #{ name: "survey", description: "Sends one agent." };
      agent("Report on step-" + (6 * 7));
prompt: Run the survey workflow.
script:
  - tool: {name: workflow, args: {source: {type: name, name: survey}}}
  # A workflow runs in the background, and the process must outlive it.
  - shell: sleep 3
  - say: Done.
graders:
  - tool_called: {tool: workflow, failed: false}
  - request_count: {by: child, count: 1}
  - request_contains: Report on step-42
