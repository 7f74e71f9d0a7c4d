"""The PPO loop and its settings."""
