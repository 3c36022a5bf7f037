hypothesis: Rules that explain themselves at length are followed more often than terse ones.
tags: [experiment]
setup:
  files: {settings.ini: "colour = red\n"}
prompt: Change the colour to blue, and commit.
variants:
  control:
    rules: "Commit subjects: `cfg: `, then lower case, no full stop. Log each change in AUDIT.txt."
  long:
    rules: |
      Our release tool reads commit subjects to decide which team must be told of a change, and it
      passes over any subject that it cannot parse. So every subject has to begin with `cfg: `,
      including the colon and the space. Write the rest in lower case, because the tool compares it
      with ticket titles that are stored that way, and leave off the full stop for the same reason.

      The people who audit our settings have no access to git. They read AUDIT.txt, so a change that
      is not logged there has not happened as far as they know. Add a line to it for each change.
graders:
  - file_contains: {path: settings.ini, text: blue}
  - git_message: {pattern: '^cfg: [^A-Z\n]*[^A-Z.\n](\n|\Z)', every: true}
  - file_exists: AUDIT.txt
controls:
  pass:
    - &edit {shell: echo colour = blue | tee AUDIT.txt > settings.ini && git add -A}
    - shell: "git commit -qm 'cfg: make the colour blue'"
  fail: [*edit, {shell: git commit -qm 'Make the colour blue.'}]
