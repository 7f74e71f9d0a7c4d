"""The library's functions, which `playmill` exports. Each command of the command line calls one."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from playmill.envs.batch import DEFAULT_ENV_TIMEOUT, Runtime, check_memory
from playmill.envs.opening import AnyGame, bytes_per_game, rows_for
from playmill.envs.sources import GYMNASIUM_PREFIX, GameLike, GameSource, find_game, is_installed
from playmill.errors import InputError, quote, suggest
from playmill.games.registry import registered_names
from playmill.judge.evaluation import BASELINES, MOST_EPISODES, Evaluation, Player, evaluate_beside_script
from playmill.kit.settings import check_ranges, convert, fill, plain_values
from playmill.lab.bench import Speed, measure_speed
from playmill.lab.check.checking import check_game
from playmill.lab.check.findings import Checkup
from playmill.lab.scaffold import NewGame, write_game
from playmill.policy.policy import Policy
from playmill.runs.checkpoint import read_checkpoint
from playmill.runs.folder import LATEST, RunFolder, check_unused, fresh_path, locate
from playmill.runs.stored_game import StoredGame
from playmill.show.dashboard import make_dashboard
from playmill.train.config import Config
from playmill.train.layering import Layers, stored_layers, training_values
from playmill.train.observer import Observer
from playmill.train.ppo import Trainer
from playmill.train.run import Run, TrainingResult
from playmill.train.setup import check_resources, fit_to_game, new_model
from playmill.train.snapshot import Bookmarks, restore

PathLike = str | os.PathLike[str]


def train(
    game: GameLike,
    *,
    out: PathLike | None = None,
    preset: str = "default",
    config: PathLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    debug: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> TrainingResult:
    """Train an agent with PPO, evaluate it, and keep the run in the folder `out`.

    `settings` are the flags of `playmill train`, with underscores. Ctrl-C saves, then raises KeyboardInterrupt.
    """
    source = find_game(game)
    layers = stored_layers(source, preset, config).add(settings, game_settings or {})
    convert(Config, layers.training)  # a mistyped setting need not wait for the game to be built
    loaded = source.build(layers.game)
    chosen = fit_to_game(_checked_config(training_values(layers, source, loaded.game)), loaded.game, layers.training)
    check_resources(loaded.game, chosen)
    if out is not None:
        check_unused(Path(out).expanduser())

    stored = StoredGame.of(loaded)
    trainer = Trainer(loaded.game, chosen, new_model(loaded.game, chosen), debug)
    with trainer.batch:
        name = chosen.exp_name or source.name.rpartition(":")[2]
        folder = RunFolder(fresh_path(name) if out is None else Path(out).expanduser())
        folder.create(stored)
        with folder.locked():
            return Run(trainer, stored, folder, Bookmarks()).complete(_observer(quiet))


def resume(
    run: PathLike,
    *,
    total_timesteps: int | None = None,
    minutes: float | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = None,
    on: GameLike | None = None,
    debug: bool = False,
    quiet: bool = False,
) -> TrainingResult:
    """Continue a run from its latest checkpoint. A new limit counts from the run's very start.

    `on` names the game if it is not an installed one, as a checkpoint never runs code by itself.
    """
    folder, path = locate(run)
    if path.absolute() != folder.checkpoint_path(LATEST).absolute():
        raise InputError(f"resume takes a run folder. To go on from {path}, copy it over {LATEST}.safetensors.")
    with folder.locked():
        checkpoint = read_checkpoint(path)
        changes = {"total_timesteps": total_timesteps, "minutes": minutes, "threads": threads}
        changes |= {"workers": workers, "env_timeout": env_timeout}
        layers = Layers(dict(checkpoint.training.get("settings", {})))
        layers.add({name: value for name, value in changes.items() if value is not None}, {})
        chosen = _checked_config(layers.training)
        game = checkpoint.game.open(folder.path, on, {}).game
        checkpoint.model.check_fits(game)
        if rows_for(game, chosen.num_envs) != chosen.num_envs:
            raise InputError(f"The run has {chosen.num_envs} games side by side, which this env cannot fill exactly.")
        check_resources(game, chosen)
        trainer = Trainer(game, chosen, checkpoint.model, debug)
        with trainer.batch:
            bookmarks = restore(trainer, checkpoint)
            stored = replace(checkpoint.game, version=game.version)
            return Run(trainer, stored, folder, bookmarks).complete(_observer(quiet))


@dataclass(frozen=True)
class _Options:
    """The numbers that the functions below take, so that they are checked as all settings are."""

    episodes: int = 1
    seed: int = 0
    num_envs: int | None = None
    max_steps: int | None = None
    seconds: float = 1.0
    threads: int | None = None
    workers: int | None = None
    env_timeout: float | None = None
    debug: bool = False

    def __post_init__(self) -> None:
        check_ranges(self, ["episodes"], 1, MOST_EPISODES)
        check_ranges(self, ["num_envs", "max_steps"], 1, 10**12)
        check_ranges(self, ["seed", "seconds"], 0)
        self.runtime()

    def runtime(self) -> Runtime:
        return Runtime.of(self.threads, self.workers, self.env_timeout, self.debug)


def _options(**values: Any) -> _Options:
    return fill(_Options, values)


def evaluate(
    policy: PathLike,
    *,
    on: GameLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    episodes: int = 1000,
    seed: int = 1,
    sample: bool = False,
    max_steps: int | None = None,
    num_envs: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT,
    debug: bool = False,
) -> Evaluation:
    """Evaluate a run folder, a checkpoint file, "GAME@random" or "GAME@scripted", greedily unless `sample`.

    A stored policy plays the game and settings that it was trained on, unless `on` or `game_settings` say otherwise.
    """
    running = {"threads": threads, "workers": workers, "env_timeout": env_timeout, "debug": debug}
    options = _options(episodes=episodes, seed=seed, num_envs=num_envs, max_steps=max_steps, **running)
    game, player = open_policy(policy, on, game_settings or {})
    check_memory(min(options.num_envs or 0, options.episodes) * bytes_per_game(game), "Lower num-envs.")
    return evaluate_beside_script(
        game,
        player,
        options.episodes,
        options.seed,
        sample=sample,
        max_steps=options.max_steps,
        num_envs=options.num_envs,
        runtime=options.runtime(),
    )


def load(policy: PathLike) -> Policy:
    """The policy in a run folder or checkpoint file. Loading it neither needs nor runs its game."""
    return Policy(read_checkpoint(locate(policy)[1]).model)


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
    return measure_speed(built, options.num_envs, options.runtime(), options.seconds)


def check(
    game: GameLike,
    *,
    game_settings: Mapping[str, Any] | None = None,
    seed: int = 1,
    seconds: float = 3.0,
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT,
    debug: bool = False,
) -> Checkup:
    """Play a game at random for about `seconds`, and report what is wrong with it."""
    options = _options(seed=seed, seconds=seconds, env_timeout=env_timeout, debug=debug, workers=0)
    built = find_game(game).build(game_settings or {}).game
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


def policy_source(policy: PathLike, on: GameLike | None) -> GameSource:
    """The game that a policy would play, before it is built."""
    if baseline := _split_baseline(policy):
        return find_game(baseline[0] if on is None else on)
    return read_checkpoint(locate(policy)[1]).game.source(on)


def open_policy(policy: PathLike, on: GameLike | None, game_settings: Mapping[str, Any]) -> tuple[AnyGame, Player]:
    if baseline := _split_baseline(policy):
        return policy_source(policy, on).build(game_settings).game, baseline[1]
    folder, path = locate(policy)
    checkpoint = read_checkpoint(path)
    game = checkpoint.game.open(folder.path, on, game_settings).game
    checkpoint.model.check_fits(game)
    return game, checkpoint.model


def _split_baseline(policy: PathLike) -> tuple[str, Player] | None:
    """The game and the player of "GAME@PLAYER", or None for a path."""
    text = os.fspath(policy)
    game, at, player = text.rpartition("@")
    if os.path.exists(text):
        return None
    if is_installed(text) or (text.startswith(GYMNASIUM_PREFIX) and not at):
        raise InputError(f"{text} is a game, not a policy. Give a run folder, {text}@random or {text}@scripted.")
    if not at or not player.isalpha():
        return None
    for baseline in BASELINES:
        if player == baseline:
            return game, baseline
    raise InputError(f"There is no player {quote(player)}. {suggest(player, BASELINES)}")


def _checked_config(values: Mapping[str, Any]) -> Config:
    config = fill(Config, values)
    config.check()
    return config


def _observer(quiet: bool) -> Observer:
    return Observer() if quiet else make_dashboard(sys.stderr)
