"""PPO, and what it is built from."""
