"""Environments: compiled games and Python envs behind one interface, and compiled games as Gymnasium envs.

Only `GameEnv` and `GameVectorEnv` are public. Importing this package registers each installed game with Gymnasium as
`playmill/NAME-v0`.

The interface that the rest of playmill uses:

- `spec.EnvSpec` says what an env observes, takes and rewards, and what can be done with it.
- `vec_env.VecEnv` resets and steps many copies of an env.
- `simulator.Simulator` is a `VecEnv` with snapshots, which search, demonstrations and exact resuming need.
- `sources.find_game` leads from what a user typed to a spec, and `make_env` from a spec to a vector env.

Its two implementations:

- `compiled` runs a `kit.Game`, in the loops of `step_kernels` and `action_kernels`.
- `python` runs Gymnasium and PettingZoo envs. `spaces` converts their observations, actions and masks.

`adapters` goes the other way, and offers compiled games to other trainers.

Words that are used throughout:

- A *row* is one env's place in the arrays of a vector env. A *tile* is a block of adjacent rows that one thread steps.
- A *slot* is one discrete choice or one real number of an action, and an *option* is one value of a discrete slot.
- A *rule* is one of a compiled game's functions, such as `step`, `observe` or `legal`.
- A *case* is one of a game's numbered levels, and a *stage* is one step of its curriculum.
- A *seat* is one player's place in a game for several. `one_seat` makes such a game look like a game for one.
- The outcome `CUTOFF` is Gymnasium's truncation, and `SUCCESS` and `FAILURE` are its termination.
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

_MODULES = {"GameEnv": f"{__name__}.adapters.single", "GameVectorEnv": f"{__name__}.adapters.vector"}
_VALID_GYMNASIUM_NAME = r"[\w.-]+"


def __getattr__(name: str) -> Any:
    """Import a public class on first use, so that a worker process does not wait for Numba."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


for _name in registered_names():
    if re.fullmatch(_VALID_GYMNASIUM_NAME, _name):
        gymnasium.register(
            f"playmill/{_name}-v0",
            entry_point=f"{__name__}:GameEnv",
            vector_entry_point=f"{__name__}:GameVectorEnv",
            kwargs={"game": _name},
        )
