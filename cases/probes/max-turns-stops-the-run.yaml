hypothesis: A limit on turns stops the run.
tags: [probe, session-options]
clis: [claude, gemini, grok, opencode]
prompt: Make three files.
options: {max_turns: 2}
script:
  - shell: touch 1.txt
  - shell: touch 2.txt
  - shell: touch 3.txt
  - say: Done.
graders:
  - file_exists: 1.txt
  - file_absent: 3.txt
per_cli:
  claude: {ends: max_turns}
  gemini: {ends: max_turns}
  grok: {ends: max_turns}
  opencode:
    options: {max_turns: null}
    setup:
      files: {opencode.json: '{"agent": {"build": {"steps": 2}}}'}
