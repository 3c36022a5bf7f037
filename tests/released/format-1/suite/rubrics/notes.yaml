description: The work is a release note.
axes:
  accuracy: 10 when every claim holds, 0 when none does.
