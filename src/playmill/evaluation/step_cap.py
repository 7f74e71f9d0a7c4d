"""Where evaluation stops an episode of a game that has no step limit of its own."""

from playmill.agents.agent import actor
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.nn.model import Model
from playmill.runs.policy_source import Player
from playmill.utils.seeding import Purpose, derive_seeds

DEFAULT_CAP = 10_000  # steps

_LONGEST_TRIAL = 200_000  # steps
_HEADROOM = 2  # times the longest episode that is known to end


def known_cap(game: EnvSpec, player: Player) -> int:
    """The game's own limit, or else room for every episode that training saw end."""
    return game.max_steps or max(DEFAULT_CAP, _HEADROOM * _longest_seen(player))


def find_cap(game: EnvSpec, player: Player, runtime: Runtime) -> int:
    """`known_cap`, and if no episode has been seen to end, trial episodes tell a long game from an endless one."""
    return game.max_steps or max(DEFAULT_CAP, steps_needed(game, player, runtime))


def steps_needed(game: EnvSpec, player: Player, runtime: Runtime) -> int:
    """Steps enough for the episodes that end, going by training or else by a trial. 0 if none is seen to end."""
    length = _longest_seen(player) or _trial_length(game, player, game.max_steps or DEFAULT_CAP, runtime)
    if not length:  # at random, as a policy that is stuck would stay so
        length = _trial_length(game, "random", _LONGEST_TRIAL, runtime)
    return _HEADROOM * length


def _longest_seen(player: Player) -> int:
    return player.longest_episode if isinstance(player, Model) else 0


def _trial_length(game: EnvSpec, player: Player, cap: int, runtime: Runtime) -> int:
    """The steps of one episode, or 0 if it does not end within `cap`."""
    with make_vec_env(game, game.num_envs_for_episodes(1), runtime) as envs:
        choose = actor(envs, player, sample=True)
        results, capped = envs.play_episodes(derive_seeds(0, Purpose.CALIBRATION, 1), lambda _: choose(), cap)
    return 0 if capped[0] else round(results.lengths[0])
