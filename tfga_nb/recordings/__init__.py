"""Trials: simulated, read from a table or a dataset, prepared, and split."""
