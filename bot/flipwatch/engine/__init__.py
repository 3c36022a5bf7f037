"""Many trials: planning, scheduling, history, resuming, shards and bisection."""
