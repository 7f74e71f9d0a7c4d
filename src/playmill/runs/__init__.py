"""The run folder, checkpoints and trackers."""
