"""`flipwatch skill`: a skill's evals with and without it, and skill-creator's workspace."""
