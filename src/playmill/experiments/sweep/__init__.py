"""A search for good settings, on Optuna."""
