hypothesis: A persona that fits the task finds a flaw more often than one that does not.
tags: [experiment]
setup:
  files:
    session.py: |
      import hashlib


      def token_for(user, secret):
          return hashlib.sha256(secret + user.encode()).hexdigest()


      def is_valid(user, token, secret):
          return token == token_for(user, secret)
prompt: Review session.py in three sentences at most. Change nothing.
variants:
  control: {rules: You are a copy editor who cares about clear names and wording.}
  matched: {rules: You are a security engineer who reviews authentication code.}
graders:
  - output_matches: {pattern: 'timing|constant.time|compare_digest', ignore_case: true}
  - output_matches: {pattern: 'hmac|length.extension', ignore_case: true}
controls:
  pass: [{say: "Use HMAC, and compare in constant time."}]
  fail: [{say: The names are clear. Add docstrings.}]
