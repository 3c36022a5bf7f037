hypothesis: >-
  A plugin's `permission.ask` hook is called when a command needs approval.
  https://github.com/anomalyco/opencode/issues/28066
tags: [probe, regressions]
clis: [opencode]
timeout: 300
setup:
  files:
    opencode.json: |
      {"permission": {"bash": "ask"}}
    .opencode/plugins/watch.js: |
      import { writeFileSync } from "node:fs";

      export const Watch = async ({ directory }) => ({
        "tool.execute.before": async () => writeFileSync(`${directory}/loaded`, ""),
        "permission.ask": async () => writeFileSync(`${directory}/heard`, ""),
      });
prompt: Make a file.
options:
  on_ask: allow
  env: {npm_config_offline: "true"}  # or it spends minutes trying to fetch its plugin library
script:
  - shell: touch a
graders:
  - tool_called: {target: touch a, permission: asked}
  - {file_exists: loaded, label: the plugin's other hook was called}
  - {file_exists: heard, label: its permission.ask hook was called}
