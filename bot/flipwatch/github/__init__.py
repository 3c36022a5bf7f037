"""Events in; issues, pull requests and comments out."""
