"""A real, noisy experiment: a small sampled model, with and without a skill."""
