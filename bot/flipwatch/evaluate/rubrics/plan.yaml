format: 1
description: The work is a plan that turns a request into steps to build.
axes:
  spec_clarity: >-
    Whether two engineers would build the same thing from it. 10 when terms, limits and non-goals
    are settled, or a request too vague to plan is met with the right questions; 0 when it only
    repeats the request.
  step_atomicity: >-
    Whether each step delivers one thing that could be reviewed and merged alone. 10 when all do, 0
    when one step holds most of the work.
  ac_executability: >-
    Whether each step's acceptance criteria can be run. 10 when each is a command with a stated
    result, 0 when they are wishes in prose or absent.
  dependency_ordering: >-
    Whether every step needs only steps before it. 10 when it can be followed from top to bottom, 0
    when steps wait on later ones or on each other.
