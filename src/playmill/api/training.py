"""Train an agent, and resume a run."""

import contextlib
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack, overload

from playmill.agents.policy import Policy
from playmill.api.arguments import PathLike, converts_arguments, expand_path
from playmill.api.train_settings import TrainSettings, describe_train_settings
from playmill.envs.sources import GameLike, find_game
from playmill.nn.user_module import ArchitectureLike
from playmill.runs.folder import MAX_SEEDS
from playmill.runs.policy_source import PolicyLike
from playmill.training.callback import Callback, Display, checked_callbacks
from playmill.training.launch import Launcher, ResumeOptions, RunPlan
from playmill.training.load_config import load_layers_with_overrides
from playmill.training.ranks import init_process_group
from playmill.training.result import TrainingResult
from playmill.training.schedules import Schedule, Schedules
from playmill.ui.dashboard import make_dashboard
from playmill.utils.heartbeat import Heartbeat
from playmill.utils.resources import is_other_rank
from playmill.utils.settings import check_range


@overload
def train(
    game: GameLike,
    *,
    out: PathLike | None = None,
    preset: str = "default",
    config: PathLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    seeds: None = None,
    callbacks: Sequence[Callback] = (),
    debug: bool = False,
    quiet: bool = False,
    **settings: Unpack[TrainSettings],
) -> TrainingResult: ...


@overload
def train(
    game: GameLike,
    *,
    out: PathLike | None = None,
    preset: str = "default",
    config: PathLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    seeds: int,
    callbacks: Sequence[Callback] = (),
    debug: bool = False,
    quiet: bool = False,
    **settings: Unpack[TrainSettings],
) -> list[TrainingResult]: ...


@converts_arguments
def train(
    game: GameLike,
    *,
    out: PathLike | None = None,
    preset: str = "default",
    config: PathLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    seeds: int | None = None,
    callbacks: Sequence[Callback] = (),
    debug: bool = False,
    quiet: bool = False,
    **settings: Unpack[TrainSettings],
) -> TrainingResult | list[TrainingResult]:
    """Train an agent with PPO, evaluate it, and save the run in a folder.

    Settings come from the defaults, then the game's preset, then the config file, then the arguments.

    Args:
        game: An installed game's name, "gym:ID", "FILE.py:NAME" or "MODULE:NAME". It may also be a `kit.Game`, a
            Gymnasium or PettingZoo env, an env's class, or a function that returns a game or an env.
        out: The run's folder, which must be new or empty. The default is a new folder under runs/.
        preset: One of the game's presets of tuned settings, or "none".
        config: A TOML file of settings, which override the preset's.
        game_settings: The game's own settings, or the keyword arguments of an env.
        seeds: Train this many runs with consecutive seeds, starting at `seed`. Each gets a folder seed-N inside `out`.
        callbacks: Your own `Callback`s, which can read each iteration, log metrics, change settings and stop the run.
        debug: Make breakpoints work: run a game's rules as plain Python, or a Python env in this process and without
            a time limit.
        quiet: Show no dashboard.
        **settings: The training settings, such as `total_timesteps`, `seed`, `num_envs`, `learning_rate` and
            `architecture`. They are the flags of `playmill train`, with underscores. `learning_rate`, `ent_coef` and
            `clip_coef` may also be functions of the fraction of training that is done, and `init_from` a `Policy`.

    Returns:
        The run's folder, policy, speed and final evaluation. With `seeds`, a list with one result for each seed.

    Raises:
        InputError: A setting is unknown, out of range or without effect, or `out` is in use.
        GameError: The game broke its contract, for example with a NaN or an empty action mask.
        KeyboardInterrupt: Ctrl-C was pressed. The run has been saved, and `resume` continues it.

    Example:
        ```python
        result = playmill.train("cartpole", out="runs/pole", seed=3, game_settings={"max_steps": 200})
        print(result.evaluation.episode_return)
        ```
    """
    check_range("seeds", seeds, 1, MAX_SEEDS)
    callbacks = checked_callbacks(callbacks)
    schedules = Schedules.among(settings)
    values = {**settings, **schedules.values(0.0)}
    init_from = values.pop("init_from") if isinstance(values.get("init_from"), Policy) else None
    is_named = isinstance(values.get("opponent"), str | None)
    opponent = None if is_named else values.pop("opponent")
    folder = None if out is None else expand_path(out)
    with _shown(quiet, debug) as display:
        source = find_game(game)
        layers, module = load_layers_with_overrides(source, preset, config, values, game_settings or {})
        plan = RunPlan.of(source, layers, module, init_from=init_from, opponent=opponent, strict=True, debug=debug)
        with init_process_group() as group:
            launcher = Launcher(display, callbacks, debug, group, schedules)
            if seeds is None:
                return launcher.start(plan, folder)
            return launcher.start_seeds(plan, folder, seeds)


train.__doc__ = f"{inspect.getdoc(train)}\n\n{describe_train_settings()}"  # so that `help` lists them all


@converts_arguments
def resume(
    run: PathLike,
    *,
    total_timesteps: int | None = None,
    minutes: float | None = None,
    learning_rate: float | Schedule | None = None,
    ent_coef: float | Schedule | None = None,
    clip_coef: float | Schedule | None = None,
    stop_at_return: float | None = None,
    stop_at_success: float | None = None,
    device: str | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = None,
    track: bool | None = None,
    on: GameLike | None = None,
    architecture: ArchitectureLike | None = None,
    opponent: PolicyLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    callbacks: Sequence[Callback] = (),
    debug: bool = False,
    quiet: bool = False,
) -> TrainingResult | list[TrainingResult]:
    """Continue a run from its latest checkpoint. Any setting that is not given stays as it was in the run.

    Args:
        run: The run's folder, or a folder that was trained with `seeds`.
        total_timesteps: A new limit on the steps, counted from the run's first step. Schedules stretch to it.
        minutes: A new limit on the training time, counted from the run's start.
        learning_rate: A new learning rate, as it would have been at the run's start.
        ent_coef: A new weight of the entropy bonus. In a changed game, a higher one makes the policy explore again.
        clip_coef: A new clipping range. If a run had a function for one of these three, give it again.
        stop_at_return: A new return to stop at. A target that the run has reached no longer holds.
        stop_at_success: A new success rate to stop at.
        device: A new device: auto, cpu, cuda or cuda:N.
        threads: A new number of threads. It changes how sums are rounded, and so the weights.
        workers: A new number of worker processes for a Python env.
        env_timeout: A new time limit for a Python env, in seconds.
        track: Start or stop sending the metrics to Weights & Biases.
        on: The game, which is needed unless it is installed or you trained the run here.
            If it is a changed game, the agent goes on learning in it and the run records the change.
        architecture: The network's class or FILE.py:NAME, if it is a module that you did not train with here.
        opponent: A new opponent, for a run that has a fixed one. One that is your own code must be given again.
        game_settings: Changes to the game's settings, which the run then records.
        callbacks: Your own `Callback`s. A run does not store them, so pass them again.
        debug: Make breakpoints work: run a game's rules as plain Python, or a Python env in this process and without
            a time limit.
        quiet: Show no dashboard.

    Returns:
        The same as `train`: one result, or a list for a folder that was trained with `seeds`.

    Raises:
        InputError: `run` is not a run folder, or the game does not fit the policy.

    Example:
        ```python
        playmill.resume("runs/pole", total_timesteps=1_000_000)
        ```
    """
    callbacks = checked_callbacks(callbacks)
    changes = {
        "total_timesteps": total_timesteps,
        "minutes": minutes,
        "learning_rate": learning_rate,
        "ent_coef": ent_coef,
        "clip_coef": clip_coef,
        "stop_at_return": stop_at_return,
        "stop_at_success": stop_at_success,
        "device": device,
        "threads": threads,
        "workers": workers,
        "env_timeout": env_timeout,
        "track": track,
    }
    with _shown(quiet, debug) as display, init_process_group() as group:
        launcher = Launcher(display, callbacks, debug, group, Schedules.among(changes))
        return launcher.resume(
            expand_path(run), ResumeOptions(changes, on, architecture, game_settings or {}, opponent)
        )


@contextlib.contextmanager
def _shown(quiet: bool, debug: bool) -> Iterator[Display]:
    """Return what shows the run, and within the block let it show signs of life, unless a debugger may be in use."""
    if quiet or sys.stderr is None or is_other_rank():  # stderr is None under pythonw, or if it was closed
        yield Display()
        return
    display = make_dashboard(sys.stderr)
    with contextlib.nullcontext() if debug else Heartbeat(display.inform, "preparing the run"):
        yield display
