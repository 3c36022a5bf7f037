format: 1
description: The work is a change to, or a run of, the harness that drives coding agents.
aliases: [harness]
axes:
  determinism: >-
    Whether the same inputs give the same result. 10 when seeds, versions and order are fixed, 0
    when the clock, chance or leftover state decide.
  isolation: >-
    Whether one run can affect another or its host. 10 when each has its own files, ports and
    environment and clears them away, 0 when they share what they write.
  observability: >-
    Whether a failure can be explained from what was recorded. 10 when steps, inputs and causes are
    kept in a form that tools can read, 0 when errors are swallowed.
  testability: >-
    Whether its logic can be exercised without a paid service or a person. 10 when outside effects
    can be swapped out and tests do so, 0 when only a live run would show a fault.
  rollback_safety: >-
    Whether an interrupted or bad run can be undone. 10 when writes are atomic and earlier state is
    kept, 0 when it destroys data before it knows that it will succeed.
