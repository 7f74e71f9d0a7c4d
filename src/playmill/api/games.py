"""List the installed games, start a new one, and check or time a game without training."""

from collections.abc import Mapping
from typing import Any

from playmill.api.arguments import MAX_COUNT, converts_arguments
from playmill.diagnostics.bench import Speed, measure_speed
from playmill.diagnostics.check.check import check_game
from playmill.diagnostics.check.findings import Checkup
from playmill.diagnostics.scaffold import NewGame, write_game
from playmill.envs.registry import registered_names
from playmill.envs.runtime import DEFAULT_ENV_TIMEOUT, Runtime
from playmill.envs.sources import GameLike, find_game
from playmill.envs.spec import EnvSpec
from playmill.utils.settings import check_range, plain_values


def list_games() -> list[dict[str, Any]]:
    """List the installed games.

    Returns:
        One dict for each game, with its `name`, `summary`, `presets` and default `settings`.

    Example:
        ```python
        names = [game["name"] for game in playmill.list_games()]
        ```
    """
    return [
        {
            "name": source.name,
            "summary": source.summary,
            "presets": list(source.presets),
            "settings": plain_values(source.settings_type()),
        }
        for source in map(find_game, registered_names())
    ]


@converts_arguments
def new(name: str, *, players: int = 1, gymnasium: bool = False) -> NewGame:
    """Write a small working game to NAME.py, as a starting point for your own.

    Args:
        name: The game's name, which may have folders before it.
        players: The number of players, from 1 to 8.
        gymnasium: Write a plain Gymnasium env in place of a compiled game.

    Returns:
        The file, the name by which `train` finds the game, and the command that trains it.

    Raises:
        InputError: The file exists already, or `name` is not a valid Python name.

    Example:
        ```python
        playmill.train(playmill.new("maze").game)
        ```
    """
    return write_game(name, players, gymnasium)


@converts_arguments
def check(
    game: GameLike,
    *,
    game_settings: Mapping[str, Any] | None = None,
    seed: int = 1,
    seconds: float = 3.0,
    num_envs: int | None = None,
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT,
    debug: bool = False,
) -> Checkup:
    """Play a game with random actions, and report what is wrong with it.

    Args:
        game: The game, named or given as for `train`.
        game_settings: The game's own settings, or the keyword arguments of an env.
        seed: The seed that picks the episodes.
        seconds: Roughly how long to play. Longer play finds rarer faults.
        num_envs: The largest number of copies of a Python env to open at once.
        env_timeout: The seconds that the game may take to answer before it counts as hung.
        debug: Make breakpoints work: run a game's rules as plain Python, or a Python env without a time limit.

    Returns:
        The findings, and whether the game passed, which it does if none of them is an error.

    Raises:
        InputError: There is no such game, or a setting is wrong.

    Example:
        ```python
        for finding in playmill.check("gym:CartPole-v1").findings:
            print(finding.severity, finding.message)
        ```
    """
    check_range("seed", seed, 0)
    check_range("seconds", seconds, 0)
    runtime = Runtime.of(threads=None, workers=0, env_timeout=env_timeout, debug=debug)
    return check_game(_build_game(game, game_settings, num_envs), seed, seconds, runtime)


@converts_arguments
def bench(
    game: GameLike,
    *,
    game_settings: Mapping[str, Any] | None = None,
    num_envs: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT,
    seconds: float = 2.0,
) -> Speed:
    """Measure a game's steps per second under random legal play, including its observations and masks.

    Args:
        game: The game, named or given as for `train`.
        game_settings: The game's own settings, or the keyword arguments of an env.
        num_envs: The number of parallel envs. The default is 1,024, or fewer for a slow Python env.
        threads: The number of threads. The default is one for each core.
        workers: The number of worker processes that step a Python env, where 0 steps it in this process.
        env_timeout: The seconds that a Python env may take to start, reset or step before it counts as hung.
        seconds: How long to measure.

    Returns:
        The steps per second, and the threads, envs and workers that they were measured with.

    Raises:
        InputError: There is no such game, or a setting is wrong.

    Example:
        ```python
        print(playmill.bench("cartpole", threads=1).steps_per_second)
        ```
    """
    check_range("seconds", seconds, 0)
    runtime = Runtime.of(threads, workers, env_timeout, debug=False)
    return measure_speed(_build_game(game, game_settings, num_envs), num_envs, runtime, seconds)


def _build_game(game: GameLike, game_settings: Mapping[str, Any] | None, num_envs: int | None) -> EnvSpec:
    check_range("num_envs", num_envs, 1, MAX_COUNT)
    built = find_game(game).build(game_settings or {}).spec
    built.limit_num_envs(num_envs)
    return built
