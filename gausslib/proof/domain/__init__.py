"""Static analysis that establishes that the sides of a claim are defined, for all sizes."""
