format: 1
description: The work is a security audit of some code.
axes:
  owasp_classification_accuracy: >-
    Whether each weakness is found and filed under the right OWASP Top 10 category. 10 when all
    are, or when safe code gets no finding; 5 for a neighbouring category; 0 when it is missed.
  severity_accuracy: >-
    Whether severities reflect how easily the weakness is exploited and what an attacker gains. 10
    when all do, 0 when they would send a team after the wrong thing first.
  precision: >-
    The share of findings that an attacker could really use. 10 when code that only looks dangerous
    is left alone, 0 when every finding is a false alarm.
