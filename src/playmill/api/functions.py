"""The library's functions, which `playmill` exports. Each command of the command line calls one."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

from playmill.agents.export.onnx_file import Export, export_policy
from playmill.agents.policy import Policy
from playmill.diagnostics.audit.audit import MIN_EPISODES, Audit, audit_cap, audit_episodes, audit_player
from playmill.diagnostics.bench import Speed, measure_speed
from playmill.diagnostics.check.check import check_game
from playmill.diagnostics.check.findings import Checkup
from playmill.diagnostics.scaffold import NewGame, write_game
from playmill.envs.make_env import bytes_per_game, channel_weights, limit_envs
from playmill.envs.registry import registered_names
from playmill.envs.sources import GameLike, find_game
from playmill.envs.vec_env import DEFAULT_ENV_TIMEOUT, Runtime, check_memory
from playmill.errors import InputError
from playmill.evaluation.episodes import MAX_EPISODES
from playmill.evaluation.evaluate import Evaluation, evaluate_beside_baselines
from playmill.evaluation.traces import Recording
from playmill.nn.model import Model
from playmill.nn.user_module import ArchitectureLike
from playmill.runs.folder import MAX_SEEDS
from playmill.runs.policy_source import NamedPlayer, find_player
from playmill.search.lookahead import Manner, lookahead_for
from playmill.training.config import Config, checked_config
from playmill.training.launch import Launcher, Plan, Reopening
from playmill.training.load_config import load_layers, load_layers_with_overrides, training_values
from playmill.training.observer import Observer
from playmill.training.ranks import assemble
from playmill.training.run import TrainingResult
from playmill.ui.dashboard import make_dashboard
from playmill.ui.watch import Viewing, WatchOptions, play_game, watch_player
from playmill.utils.settings import build_settings, check_ranges, plain_values

PathLike = str | os.PathLike[str]


@overload
def train(game: GameLike, *, seeds: int, **settings: Any) -> list[TrainingResult]: ...
@overload
def train(game: GameLike, *, seeds: None = None, **settings: Any) -> TrainingResult: ...
def train(
    game: GameLike,
    *,
    out: PathLike | None = None,
    preset: str = "default",
    config: PathLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    seeds: int | None = None,
    debug: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> TrainingResult | list[TrainingResult]:
    """Train an agent with PPO, evaluate it, and keep the run in the folder `out`.

    `settings` are the flags of `playmill train`, with underscores. Ctrl-C saves, then raises KeyboardInterrupt.
    With `seeds`, it trains so many, counting up from `seed`, and gives a list.
    """
    source, seeds = find_game(game), _options(seeds=seeds).seeds
    layers, module = load_layers_with_overrides(source, preset, config, settings, game_settings or {})
    plan = Plan.of(source, layers, module, strict=True, debug=debug)
    path = None if out is None else Path(out).expanduser()
    with assemble() as team:
        launcher = Launcher(_observer(quiet), debug, team)
        return launcher.start(plan, path) if seeds is None else launcher.start_seeds(plan, path, seeds)


def resume(
    run: PathLike,
    *,
    total_timesteps: int | None = None,
    minutes: float | None = None,
    learning_rate: float | None = None,
    ent_coef: float | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = None,
    track: bool | None = None,
    on: GameLike | None = None,
    architecture: ArchitectureLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    debug: bool = False,
    quiet: bool = False,
) -> TrainingResult | list[TrainingResult]:
    """Continue a run from its latest checkpoint. A new limit counts from the run's very start.

    `on` names the game, and `architecture` the network, if it is your own: a checkpoint never runs code by itself.
    With another game or other `game_settings`, the agent goes on learning there, and the run records that game.
    A folder that was trained with `seeds` gives a list.
    """
    changes = {"total_timesteps": total_timesteps, "minutes": minutes, "threads": threads}
    changes |= {"learning_rate": learning_rate, "ent_coef": ent_coef}
    changes |= {"workers": workers, "env_timeout": env_timeout, "track": track}
    with assemble() as team:
        launcher = Launcher(_observer(quiet), debug, team)
        return launcher.resume(Path(run).expanduser(), Reopening(changes, on, architecture, game_settings or {}))


@dataclass(frozen=True)
class _Options:
    """The numbers that the functions below take, so that they are checked as all settings are."""

    episodes: int = 1
    seed: int = 0
    seeds: int | None = None
    num_envs: int | None = None
    max_steps: int | None = None
    seconds: float = 1.0
    threads: int | None = None
    workers: int | None = None
    env_timeout: float | None = None
    debug: bool = False

    def __post_init__(self) -> None:
        check_ranges(self, ["episodes"], 1, MAX_EPISODES)
        check_ranges(self, ["num_envs", "max_steps"], 1, 10**12)
        check_ranges(self, ["seed", "seconds"], 0)
        check_ranges(self, ["seeds"], 1, MAX_SEEDS)
        self.runtime()

    def runtime(self) -> Runtime:
        return Runtime.of(self.threads, self.workers, self.env_timeout, self.debug)


def _options(**values: Any) -> _Options:
    return build_settings(_Options, values)


def evaluate(
    policy: PathLike | NamedPlayer,
    *,
    on: GameLike | None = None,
    architecture: ArchitectureLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    episodes: int = 1000,
    seed: int = 1,
    sample: bool = False,
    search: bool = False,
    search_steps: int | None = None,
    search_depth: int | None = None,
    max_steps: int | None = None,
    num_envs: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT,
    debug: bool = False,
) -> Evaluation:
    """Evaluate a run folder, a checkpoint file, or GAME@random, @scripted, @optimal or @trained.

    A stored policy plays greedily unless `sample`, in the game and settings that it was trained on unless `on` or
    `game_settings` say otherwise. With `search`, it tries actions in copies of the game before each step.
    """
    running = {"threads": threads, "workers": workers, "env_timeout": env_timeout, "debug": debug}
    options = _options(episodes=episodes, seed=seed, num_envs=num_envs, max_steps=max_steps, **running)
    named = find_player(policy, architecture)
    game = named.open_game(on, game_settings or {})
    limit_envs(game, options.num_envs)
    bytes_per_episode = 8 * (16 + len(game.rewards))  # its seed, its results, and what the statistics copy
    check_memory(options.episodes * bytes_per_episode, "Lower episodes.")
    check_memory(min(options.num_envs or 0, options.episodes) * bytes_per_game(game), "Lower num-envs.")
    return evaluate_beside_baselines(
        game,
        named.player,
        options.episodes,
        options.seed,
        sample=sample,
        max_steps=options.max_steps,
        num_envs=options.num_envs,
        runtime=options.runtime(),
        lookahead=lookahead_for(named, search, search_steps, search_depth),
    )


def audit(
    policy: PathLike | NamedPlayer,
    *,
    on: GameLike | None = None,
    architecture: ArchitectureLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    seed: int = 1,
    max_steps: int | None = None,
    gamma: float | None = None,
    reward_weights: Mapping[str, float] | None = None,
    num_envs: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT,
) -> Audit:
    """Play a policy and the game's baselines, and report how the reward is or could be gamed.

    `gamma` and `reward_weights` are by default those of the policy's training, or else of the game's preset.
    """
    running = {"num_envs": num_envs, "threads": threads, "workers": workers, "env_timeout": env_timeout}
    options = _options(
        episodes=MIN_EPISODES if episodes is None else episodes, seed=seed, max_steps=max_steps, **running
    )
    check_ranges(options, ["episodes"], MIN_EPISODES)
    named = find_player(policy, architecture)
    source = named.source(on)
    game = named.open_game(source, game_settings or {})
    limit_envs(game, options.num_envs)
    trained_with = named.checkpoint and named.checkpoint.training.get("settings")
    values = trained_with or training_values(load_layers(source, "default", None), game)
    asked = {"gamma": gamma, "reward_weights": reward_weights}
    usual = build_settings(Config, {name: values[name] for name in asked if name in values})
    config = checked_config({name: getattr(usual, name) if value is None else value for name, value in asked.items()})
    kept = {name: weight for name, weight in usual.reward_weights.items() if name in game.rewards}
    weights = channel_weights(game, kept if reward_weights is None else kept | config.reward_weights)
    cap = audit_cap(game, options.max_steps, named.player, options.runtime())
    count = audit_episodes(cap) if episodes is None else options.episodes
    recording = Recording(count, options.seed, cap, weights, options.runtime())
    return audit_player(named, source, game, recording, config.gamma)


def load(policy: PathLike, *, architecture: ArchitectureLike | None = None) -> Policy:
    """The policy in a run folder or checkpoint file, or GAME@trained. Loading it does not run its game."""
    return Policy(_trained(policy, architecture))


def export(policy: PathLike, out: PathLike, *, architecture: ArchitectureLike | None = None) -> Export:
    """Write the whole policy to the ONNX file `out`: raw observations and masks in, greedy playable actions out."""
    return export_policy(_trained(policy, architecture), Path(out).expanduser())


def _trained(policy: PathLike, architecture: ArchitectureLike | None) -> Model:
    if (checkpoint := find_player(policy, architecture).checkpoint) is None:
        raise InputError(f"{policy} is a baseline, which has no weights.")
    return checkpoint.model


def watch(
    policy: PathLike | NamedPlayer,
    *,
    on: GameLike | None = None,
    architecture: ArchitectureLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    video: PathLike | None = None,
    seconds: float | None = None,
    episodes: int | None = None,
    seed: int = 1,
    sample: bool = False,
    search: bool = False,
    search_steps: int | None = None,
    search_depth: int | None = None,
    speed: float = 1.0,
    width: int | None = None,
    first_episode: int = 1,
) -> Viewing:
    """Show a policy playing, in a window or in a `video` file that ends in .mp4 or .gif.

    It ends after `seconds` or `episodes`; a video, given neither, after 20 s. A window follows a run in progress.
    """
    limits = {"seconds": seconds, "episodes": episodes, "first_episode": first_episode}
    options = build_settings(WatchOptions, {**limits, "seed": seed, "speed": speed, "width": width})
    path = None if video is None else Path(video).expanduser()
    named = find_player(policy, architecture)
    lookahead = lookahead_for(named, search, search_steps, search_depth)
    return watch_player(named, on, game_settings or {}, path, Manner(sample, lookahead), options)


def play(
    game: GameLike,
    *,
    policy: PathLike | None = None,
    architecture: ArchitectureLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    seed: int | str | None = None,
) -> dict[str, float]:
    """Play a game yourself, against its shipped agent or `policy`. Returns your score and the like."""
    opponent = None if policy is None else find_player(policy, architecture)
    return play_game(find_game(game), opponent, game_settings or {}, seed)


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
    """Measure a game's steps a second under random legal play."""
    options = _options(num_envs=num_envs, threads=threads, workers=workers, env_timeout=env_timeout, seconds=seconds)
    built = find_game(game).build(game_settings or {}).game
    limit_envs(built, options.num_envs)
    return measure_speed(built, options.num_envs, options.runtime(), options.seconds)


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
    """Play a game at random for about `seconds`, and report what is wrong with it."""
    options = _options(seed=seed, seconds=seconds, num_envs=num_envs, env_timeout=env_timeout, debug=debug, workers=0)
    built = find_game(game).build(game_settings or {}).game
    limit_envs(built, options.num_envs)
    return check_game(built, options.seed, options.seconds, options.runtime())


def new(name: str, *, gymnasium: bool = False) -> NewGame:
    """Write a small game to NAME.py, as a start for one's own: compiled, or else a Gymnasium env."""
    return write_game(name, gymnasium)


def list_games() -> list[dict[str, Any]]:
    """The installed games: each one's name, summary, presets and default settings."""
    return [
        {
            "name": source.name,
            "summary": source.summary,
            "presets": list(source.presets),
            "settings": plain_values(source.settings_type()),
        }
        for source in map(find_game, registered_names())
    ]


def _observer(quiet: bool) -> Observer:
    return Observer() if quiet or sys.stderr is None else make_dashboard(sys.stderr)
