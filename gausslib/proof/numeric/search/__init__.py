"""The search for a counterexample, by batched local optimization."""
