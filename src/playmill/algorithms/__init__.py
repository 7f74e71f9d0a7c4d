"""PPO, and the methods that assist it. Start with `ppo.py`."""
