"""Many trials: planning, scheduling, the run's folder, its report and the history."""
