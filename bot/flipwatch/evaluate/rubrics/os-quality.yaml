format: 1
description: The work shows how a system of agents is operated, and what its operators can see and undo.
aliases: [os]
axes:
  permission_separation: >-
    Whether each part holds only the rights and secrets that its job needs. 10 when untrusted code
    never runs beside a credential, 0 when one identity can do everything.
  cost_visibility: >-
    Whether spending is known and bounded. 10 when tokens and money are reported for each run and a
    limit applies, 0 when the invoice is the first sign.
  rollback_capability: >-
    Whether an operator can return to a good state. 10 when one documented step does it, 0 when it
    takes guesswork.
  escalation_path: >-
    Whether doubt and repeated failure reach a person. 10 when the trigger and the recipient are
    stated, 0 when it carries on or stops in silence.
  audit_trail: >-
    Whether one can tell later who did what, with which version and why. 10 when a lasting record
    says so for each action, 0 when only the end result is kept.
