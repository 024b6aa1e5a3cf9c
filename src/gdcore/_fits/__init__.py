"""Loops around the solver (one fit, a search, absorbed effects, small fits), and the model."""
