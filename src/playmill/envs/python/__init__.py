"""Gymnasium envs, Gymnasium vector envs and PettingZoo envs behind the `VecEnv` interface.

An *instance* is one Python env object. It fills one row of the vector env, or one for each of its sub-envs or agents.

What the rest of playmill sees:

- `spec`: `PythonEnvSpec`, which describes an env and makes vector envs of it.
- `vec_env`: `PythonVecEnv`. `episodes` turns the episodes that it finishes into results.
- `autotune`: short trials that decide how many instances and workers to use.
- `relations`: a short random play that shows whether a PettingZoo env's agents are opponents.
- `registered`: makes an env from Gymnasium's registry.

Stepping, from the outside in:

- `workers`: runs env groups in this process or in worker processes, with the help of `processes` and `pickling`.
- `env_group`: the instances that one process steps in turn, under a time limit.
- `runners`: one class for each kind of env, which steps one instance. `turns` gives them both kinds of PettingZoo env
  as a sequence of single moves.
- `step_buffer`: the arrays that runners write into, and the checks of what they wrote.
- `seeding` and `wrappers`: what is done to an instance so that its episodes follow from its seed and are in its own
  units.

A worker imports only `workers` and what that needs. None of it may import Numba, so that workers start quickly.
"""
