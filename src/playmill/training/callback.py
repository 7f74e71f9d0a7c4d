"""`Callback`, by which code takes part in a training run, and the arguments that it is given."""

import logging
import types
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from playmill.backends.learner import Rollout
from playmill.errors import InputError, quote
from playmill.evaluation.result import Evaluation
from playmill.kit.game import CUTOFF, ONGOING
from playmill.kit.stages import Stage
from playmill.training.config import Config
from playmill.training.result import TrainingResult
from playmill.utils.array_types import BoolArray, Float32Array
from playmill.utils.settings import convert_settings

CHANGEABLE_SETTINGS = (
    *("total_timesteps", "minutes", "num_minibatches", "update_epochs", "gae_lambda", "recompute_advantages"),
    *("learning_rate", "anneal_lr", "lr_schedule", "max_kl", "max_grad_norm", "target_kl", "weight_decay"),
    *("clip_coef", "clip_coef_vf", "ent_coef", "ent_decay", "final_ent_coef", "barrier_coef", "vf_coef", "aux_coef"),
)
"""The settings that PPO reads anew in each iteration."""


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """What is known about a run when its training starts or resumes.

    Attributes:
        folder: The run's folder.
        config: All the training settings, as attributes, such as `config.seed` and `config.num_envs`.
        steps: The steps that were trained before. It is 0 unless the run is resumed.
        game: The game's name.
        about: The game's description of itself, if it has one.
        mask_source: Where the action masks come from, in words, or None if there are none.
        stages: The stages of the curriculum, if there is one.
        stages_passed: How many of them are passed already.
        device: The device and the precision in words, or "" if the learner has no choice of them.
        threads: The number of threads in each rank.
        workers: The number of worker processes of a Python env, or None for a compiled game.
        world_size: The number of ranks.
        parameters: The number of the network's parameters.
        memory_bytes: An estimate of the memory that the run needs.
        choices: Sentences on the settings that the preset and the architecture chose.
        is_self_play: Whether the policy plays against itself and its past selves.
    """

    folder: Path
    config: Config
    steps: int
    game: str
    about: str
    mask_source: str | None
    stages: Sequence[Stage]
    stages_passed: int
    device: str
    threads: int
    workers: int | None
    world_size: int
    parameters: int
    memory_bytes: int
    choices: Sequence[str]
    is_self_play: bool = False


class RolloutView:
    """The rollout that an iteration trained on, as read-only arrays of shape (num_steps, num_envs, ...).

    The next iteration overwrites them, so copy what you keep. Under torchrun they hold rank 0's share of the envs.
    """

    def __init__(self, rollout: Rollout) -> None:
        self._rollout = rollout

    @property
    def observations(self) -> Float32Array:
        """What each env showed before its step, flattened to one vector and not normalised."""
        return self._by_step(self._rollout.observations[:])

    @property
    def actions(self) -> Float32Array:
        """A vector for each step: the index of each discrete choice, or a real number as sampled, before scaling."""
        return self._by_step(self._rollout.actions)

    @property
    def masks(self) -> BoolArray:
        """Which options were legal, with those of all the action's choices side by side."""
        return self._by_step(self._rollout.masks)

    @property
    def log_probs(self) -> Float32Array:
        """The log-probability of each action under the policy that sampled it."""
        return self._by_step(self._rollout.log_probs)

    @property
    def rewards(self) -> Float32Array:
        """The rewards that were trained on, in the game's units. They include any shaping and curiosity bonus."""
        return self._by_step(self._rollout.rewards)

    @property
    def terminated(self) -> BoolArray:
        """Whether each step ended its episode by success or failure."""
        outcomes = self._rollout.outcomes  # CUTOFF is the outcome of a truncated episode
        return self._by_step((outcomes != ONGOING) & (outcomes != CUTOFF) & self._rollout.live)

    @property
    def truncated(self) -> BoolArray:
        """Whether each step ended its episode at a step limit."""
        return self._by_step((self._rollout.outcomes == CUTOFF) & self._rollout.live)

    @property
    def values(self) -> Float32Array:
        """The critic's estimates. Multiply by the metric `schedule/reward_scale` to get the game's units."""
        return self._by_step(self._rollout.values)

    @property
    def returns(self) -> Float32Array:
        """The critic's targets, in the same units as `values`."""
        return self._by_step(self._rollout.returns)

    @property
    def advantages(self) -> Float32Array:
        """The advantages as the loss saw them, which is normalised unless `norm_adv` is off."""
        return self._by_step(self._rollout.advantages)

    @property
    def live(self) -> BoolArray:
        """Whether each step is a real transition. If not, its entries in the other arrays mean nothing.

        It is false only for a PettingZoo agent that is out of play, and for a step in which a vector env only resets.
        """
        return self._by_step(self._rollout.live)

    def _by_step(self, rows: NDArray[Any]) -> NDArray[Any]:
        view = rows.reshape(self._rollout.num_steps, self._rollout.num_envs, *rows.shape[1:])
        view.flags.writeable = False
        return view


class Iteration:
    """One finished iteration of PPO: a rollout, and the update on it.

    Attributes:
        number: Which iteration of the run this is, counted from 1. It goes on counting when a run is resumed.
        steps: The env steps of the run so far, this iteration's included.
        progress: The fraction of training that is done, from 0 to 1.
        config: The training settings, with any changes that callbacks have made.
        changes: Those changes, by setting, as far as they were made after this iteration.
        rollout: The samples that it trained on.
        metrics: What will be logged for it, by name, such as `losses/entropy`. Those of episodes, such as
            `episode/return`, are there only if an episode ended, and those under `eval/` only after an evaluation.
        added_metrics: The names that have been added with `log`.
        evaluation: The evaluation that followed this iteration, if `eval_freq` made one due.
        is_best: Whether that evaluation is the run's best so far.
        is_last: Whether training ends here, because it is complete or a callback has called `stop_training`.
    """

    def __init__(
        self, number: int, steps: int, progress: float, config: Config, rollout: Rollout, metrics: dict[str, float]
    ) -> None:
        self.number = number
        self.steps = steps
        self.progress = progress
        self.config = config
        self.changes: dict[str, Any] = {}
        self.rollout = RolloutView(rollout)
        self.metrics: Mapping[str, float] = types.MappingProxyType(metrics)
        self.added_metrics: set[str] = set()
        self.evaluation: Evaluation | None = None
        self.is_best = False
        self.is_last = progress >= 1
        self._metrics = metrics

    def log(self, name: str, value: SupportsFloat) -> None:
        """Add a metric to this iteration's row in metrics.jsonl, TensorBoard and Weights & Biases.

        Args:
            name: A name that the iteration does not have yet. Charts are grouped by the part before a "/".
            value: One number. If it is NaN or infinite, it is left out of the logs.

        Raises:
            InputError: The name is taken, or the value is not one number.
        """
        if not isinstance(name, str) or not name:
            raise InputError(f"A metric's name must be a string that is not empty, not {quote(name)}.")
        if name == "steps" or name in self._metrics:
            raise InputError(f"This iteration already has a metric {quote(name)}. Give yours another name.")
        if not isinstance(value, SupportsFloat) or isinstance(value, str | complex) or np.ndim(value) != 0:  # type: ignore[arg-type]
            raise InputError(f"The metric {quote(name)} must be one number, such as a mean, not {quote(value)}.")
        self._metrics[name] = float(value)
        self.added_metrics.add(name)

    def change_settings(self, **changes: Any) -> None:
        """Change settings from the next iteration on. The run stores them, so they hold after resuming too.

        A new `learning_rate` or `ent_coef` is used as it is: its annealing and steering end, unless the same call
        names them.

        Args:
            **changes: Any of PPO's coefficients but `gamma`, the settings of the optimiser's step, `update_epochs`,
                `num_minibatches`, `total_timesteps` and `minutes`.

        Raises:
            InputError: A setting cannot be changed, or its value is not valid.
        """
        changes = convert_settings(Config, changes_with_effects(changes))
        for name in changes:
            if name not in CHANGEABLE_SETTINGS:
                raise InputError(f"{name} cannot change during a run. These can: {', '.join(CHANGEABLE_SETTINGS)}.")
        config = replace(self.config, **changes)
        config.check()
        self.config = config
        self.changes |= changes

    def stop_training(self) -> None:
        """Make this the last iteration. The run is saved and evaluated as a finished one, and can still be resumed."""
        self.is_last = True


def changes_with_effects(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return changes of settings, with those that keep a new learning rate or entropy bonus from being scaled."""
    implied: dict[str, Any] = {}
    if "learning_rate" in changes:
        implied |= {"anneal_lr": False, "max_kl": None}
    if "ent_coef" in changes:
        implied["ent_decay"] = 0.0
    return implied | dict(changes)


class Callback:
    """Code that takes part in a training run. Subclass it, and override the methods that you need.

    Pass instances to `train` or `resume` as `callbacks=[...]`. After each iteration they are called in that order,
    after any periodic evaluation and before the metrics are logged and a checkpoint is saved. An exception in a
    callback ends the run, which can then be resumed from its last checkpoint.

    Callbacks are not stored with a run, so pass them to `resume` again. With `seeds`, the same objects serve each run
    in turn. Under torchrun, they are called only on rank 0. Their time does not count as training time.

    Example:
        ```python
        class StopWhenSolved(playmill.Callback):
            def on_iteration_end(self, iteration: playmill.Iteration) -> None:
                iteration.log("custom/max_value", iteration.rollout.values.max())
                if iteration.metrics.get("episode/return", 0) >= 475:
                    iteration.stop_training()


        playmill.train("cartpole", callbacks=[StopWhenSolved()])
        ```
    """

    def on_training_start(self, run: RunInfo) -> None:
        """Called before the first iteration, when a run starts and when it is resumed."""

    def on_iteration_end(self, iteration: Iteration) -> None:
        """Called after each iteration. It may read the rollout and metrics, add metrics, change settings and stop."""

    def on_training_end(self, error: BaseException | None) -> None:
        """Called however training ends, before the final evaluation. Close here what `on_training_start` opened.

        Args:
            error: The exception that is ending the run. It is None if training ended normally, which includes the
                first Ctrl-C. The latest checkpoint has then been saved.
        """

    def on_run_end(self, result: TrainingResult | None) -> None:
        """Called last of all, after the final evaluation.

        Args:
            result: What `train` is about to return, or None if the run failed or was interrupted.
        """


class Display(Callback):
    """The callback that shows a run to the user. This base class only logs messages; the dashboard is a subclass."""

    def warn(self, message: str) -> None:
        logging.getLogger("playmill").warning(message)

    def inform(self, message: str) -> None:
        logging.getLogger("playmill").info(message)


def checked_callbacks(callbacks: Iterable[Callback]) -> tuple[Callback, ...]:
    """Return a user's callbacks as a tuple, and refuse anything else before training starts."""
    if not isinstance(callbacks, Iterable):
        raise InputError(f"callbacks must be a list, as in callbacks=[MyCallback()], not {quote(callbacks)}.")
    checked = tuple(callbacks)
    hooks = [name for name in vars(Callback) if name.startswith("on_")]
    for callback in checked:
        if not isinstance(callback, Callback):
            raise InputError(
                "Each callback must be an instance of a subclass of playmill.Callback, as in "
                f"callbacks=[MyCallback()], not {quote(callback)}."
            )
        if all(getattr(type(callback), hook) is getattr(Callback, hook) for hook in hooks):
            raise InputError(
                f"The callback {type(callback).__name__} would never be called. Give its class one of the methods "
                f"{', '.join(hooks)}."
            )
    return checked
