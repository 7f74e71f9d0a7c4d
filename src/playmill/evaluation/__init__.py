"""Measures how well an agent plays, with a confidence interval on every result.

- `evaluate` plays the episodes, and `result` holds the resulting `Evaluation`.
- `episodes` fixes which episodes are played, and which of them count as independent samples.
- `step_cap` decides where an episode is stopped if the game sets no limit.
- `statistics` has the intervals over episodes, and `seed_statistics` those over training runs.
- `traces`, `drift` and `analysis` gather the data for the audit and for a game's own tables.
"""
