"""The kinds of baseline that are decided on trials, one in each file."""
