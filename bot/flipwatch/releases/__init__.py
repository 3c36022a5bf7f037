"""One agent over many releases: bisect, sweep, diff and watch."""
