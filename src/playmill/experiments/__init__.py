"""Work on several runs at once: comparisons over seeds, the content of reports, and hyperparameter sweeps."""
