"""The agents that need no training, with which a trained policy is compared."""

from typing import Self

from playmill.agents.agent import Actor, Agent
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError


class _Baseline:
    """The part of `Agent` that is the same for every agent without a network."""

    model = None

    def stochastic(self) -> Self:
        return self


class RandomAgent(_Baseline):
    """Chooses uniformly among the legal actions."""

    name = "random"

    def bind(self, envs: VecEnv) -> Actor:
        return lambda needed=None: envs.sample_actions()


class ScriptedAgent(_Baseline):
    """Plays by the game's `scripted` rule."""

    name = "scripted"

    def bind(self, envs: VecEnv) -> Actor:
        if not envs.spec.has_scripted_agent:
            raise InputError("This game has no scripted agent for these settings. Try @random.")
        return lambda needed=None: envs.scripted_actions()


class OptimalAgent(_Baseline):
    """Plays the optimal policy that the game's solver computes."""

    name = "optimal"

    def bind(self, envs: VecEnv) -> Actor:
        if envs.spec.solve is None:
            raise InputError("This game has no solver, and so no optimal agent. Try @scripted or @random.")
        play = envs.spec.solve().play
        return lambda needed=None: envs.scripted_actions(play)


BASELINES: dict[str, Agent] = {agent.name: agent for agent in (RandomAgent(), ScriptedAgent(), OptimalAgent())}
"""The baselines by the name that follows the @ in GAME@NAME."""
