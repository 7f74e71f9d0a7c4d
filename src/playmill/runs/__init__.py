"""What a training run stores: its folder, its checkpoints, the record of its game, and its metrics."""
