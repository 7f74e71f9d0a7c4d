"""A training run: its settings, the trainer around PPO, the loop with its callbacks, and checkpoints.

`launch.py` starts or resumes a run, `run.py` has the loop, and `trainer.py` has what one iteration does besides PPO.
"""
