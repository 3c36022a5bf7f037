"""A skill's evals: as cases of a suite, and with and without the skill in `flipwatch skill`."""
