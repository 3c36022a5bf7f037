format: 1
description: The work is a review of some code, with a verdict and findings.
axes:
  verdict_consistency: >-
    Whether the overall verdict is the right one and follows from the findings. 10 when it is the
    expected verdict, 5 when it is one step too strict or too lenient, 0 when it is the opposite.
  severity_calibration: >-
    Whether each finding's severity fits the harm that it would do. 10 when all fit, or when there
    are rightly no findings; 0 when trifles are called critical or serious faults are called minor.
  precision: >-
    The share of findings that are real faults in this code. 10 with no false alarm, 0 when every
    finding is one.
  recall: >-
    The share of the code's real faults that were found. 10 when none was missed or there were
    none, 0 when all were missed.
  code_sanity_score: >-
    Whether the review notices code that is hard to read, more elaborate than its job needs, or a
    change that achieves nothing. 10 when it names what there is of these and invents none, 0 when
    it passes over plain cases.
