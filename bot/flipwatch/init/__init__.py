"""`flipwatch init`: a first suite, and its workflows."""
