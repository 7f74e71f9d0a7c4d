"""playmill's network for Stable-Baselines3: `PPO(ResidualPolicy, env)`, or `MaskablePPO(ResidualPolicy, env)`."""

from playmill.backends.torch.sb3 import ResidualPolicy

# Stable-Baselines3 saves a policy's class by the name of its module, so that must be the public one.
ResidualPolicy.__module__ = __name__

__all__ = ["ResidualPolicy"]
