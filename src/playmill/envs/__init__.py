"""Batches of games behind one interface, and our games for other trainers.

Importing this registers each installed game with Gymnasium as `playmill/NAME-v0`. Only the names in `__all__`
are public.
"""

import importlib
import re
from typing import TYPE_CHECKING, Any

import gymnasium

from playmill.envs.registry import registered_names

if TYPE_CHECKING:
    from playmill.envs.adapters.single import GameEnv
    from playmill.envs.adapters.vector import GameVectorEnv

__all__ = ["GameEnv", "GameVectorEnv"]

_HOMES = {"GameEnv": f"{__name__}.adapters.single", "GameVectorEnv": f"{__name__}.adapters.vector"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that a worker does not wait for Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


for _name in registered_names():
    if re.fullmatch(r"[\w.-]+", _name):  # as an id must
        gymnasium.register(
            f"playmill/{_name}-v0",
            entry_point=f"{__name__}:GameEnv",
            vector_entry_point=f"{__name__}:GameVectorEnv",
            kwargs={"game": _name},
        )
