"""Decides where evaluation stops an episode, in a game that has no step limit of its own."""

from playmill.agents.agent import Agent
from playmill.agents.baselines import RandomAgent
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.nn.model import Model
from playmill.utils.seeding import Purpose, derive_seeds

DEFAULT_CAP = 10_000  # steps

_MAX_TRIAL_STEPS = 200_000
_HEADROOM = 2  # the cap is at least this many times the longest episode that is known to end


def known_cap(spec: EnvSpec, model: Model | None) -> int:
    """Return the game's own limit, or else a cap with room for every episode that ended in the model's training."""
    return spec.max_steps or max(DEFAULT_CAP, _HEADROOM * _longest_training_episode(model))


def find_cap(spec: EnvSpec, agent: Agent, runtime: Runtime) -> int:
    """Return the step cap, like `known_cap`, but play trial episodes if no episode ended in training.

    The trial episodes distinguish a game with long episodes from an endless one.
    """
    return spec.max_steps or max(DEFAULT_CAP, steps_needed(spec, agent, runtime))


def steps_needed(spec: EnvSpec, agent: Agent, runtime: Runtime) -> int:
    """Return a multiple of the longest episode that ended in training, or else in a trial. Return 0 if none ends."""
    length = _longest_training_episode(agent.model)
    if not length:
        length = _trial_length(spec, agent.stochastic(), spec.max_steps or DEFAULT_CAP, runtime)
    if not length:  # the long trial episode is played at random, since a stuck policy would stay stuck
        length = _trial_length(spec, RandomAgent(), _MAX_TRIAL_STEPS, runtime)
    return _HEADROOM * length


def _longest_training_episode(model: Model | None) -> int:
    return 0 if model is None else model.longest_episode


def _trial_length(spec: EnvSpec, agent: Agent, cap: int, runtime: Runtime) -> int:
    """Play one episode and return its length, or 0 if it does not end within `cap` steps."""
    with make_vec_env(spec, spec.num_envs_for_episodes(1), runtime) as envs:
        act = agent.bind(envs)
        results, capped = envs.play_episodes(derive_seeds(0, Purpose.CALIBRATION, 1), lambda _: act(), cap)
    return 0 if capped[0] else round(results.lengths[0])
