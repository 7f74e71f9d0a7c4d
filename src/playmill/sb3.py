"""For Stable-Baselines3: `PPO(ResidualPolicy, env)`, and likewise `MaskablePPO`."""

from playmill.backends.torch.sb3 import ResidualPolicy

__all__ = ["ResidualPolicy"]
