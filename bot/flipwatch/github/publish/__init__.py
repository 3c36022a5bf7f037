"""Issues, pull requests and comments, brought in line with a run."""
