"""`playmill check`: plays a game with random actions, and reports what is wrong with it. Start at `check.py`."""
