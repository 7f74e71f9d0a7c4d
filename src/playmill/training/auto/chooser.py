"""Makes the automatic choices in order: the length of the run, the network, the rollout, and the update."""

import dataclasses
import functools

from playmill.nn.graph import Graph
from playmill.nn.settings import NetworkSettings
from playmill.training.auto.budget import Budget, epoch_seconds
from playmill.training.auto.discount import choose_discount, episode_length
from playmill.training.auto.network import all_fields, choose_network, is_image
from playmill.training.auto.random_play import RandomPlayRecord, record_random_play
from playmill.training.auto.recipe import choose_rollout, choose_update, power_of_two
from playmill.training.auto.self_play import choose_search, choose_self_play
from playmill.training.auto.world_model import choose_for_world_model, suggest_world_model
from playmill.training.draft import DraftConfig
from playmill.training.setup import model_without_weights

AUTOMATIC_SETTINGS = (
    *("total_timesteps", "num_envs", "num_steps", "num_minibatches", "update_epochs", "recompute_advantages"),
    *("optimizer", "learning_rate", "weight_decay", "gamma", "gae_lambda", "ent_coef", "ent_decay", "initial_std"),
    *("hidden", "activation", "sharing", "layer_norm", "embedding", "convolution", "center_channel", "set_layers"),
    *("graph_layers", "encoder_width", "pointers", "frames", "memory", "memory_size", "memory_span"),
    *("eval_episodes", "final_episodes", "max_kl", "initial_gamma", "barrier_coef"),
    *("final_ent_coef", "pool_share", "optimism", "opening_moves", "simulations", "vf_coef"),
    *("workers", "eval_seconds", "imagined_steps", "short_episodes", "fit_gamma"),
)
"""All the settings that may be chosen, besides the architecture."""

_COMPILED_STEPS = (2**21, 2**23)  # the fewest and the most in a run that is given no limit
_COMPILED_SECONDS = 60.0  # of one core, which such a run should take
_SEARCH_COST = 4  # about how many times as long a step takes with tree search
_IMAGE_STEPS = 2_000_000
_SELF_PLAY_STEPS = 1_000_000
_SLOW_SECONDS = 1200.0

_RANDOM_PLAY_SHARE = 1 / 16  # of the run's steps
_MIN_RANDOM_STEPS = 256
_RANDOM_STEPS = {False: 2**15, True: 2**14}  # the most, by whether the env steps in Python
_RANDOM_ENVS = {False: 64, True: 8}
_MAX_RANDOM_SECONDS = 10.0  # for a slow env

_MAX_EVALUATION_SECONDS = 60.0  # of one core, for the greedy policy
_FEWER_EPISODES = (30, 8)
_GUESSED_LENGTH = 1000


class Chooser:
    """Chooses the settings of a draft that nobody has given."""

    def __init__(self, draft: DraftConfig) -> None:
        self._draft = draft
        self._budget = Budget(draft.game, draft.config, draft.debug)
        self._has_limit = draft.config.minutes is not None or not draft.is_open("total_timesteps")

    def choose_network(self) -> None:
        """Choose the network if its architecture is `auto`, and before it the limit that it has to fit."""
        draft = self._draft
        config = draft.config
        if config.auto_settings and draft.game.is_competitive:
            choose_search(draft)
        if config.auto_settings and config.world_model:
            choose_for_world_model(draft)
        elif config.auto_settings and draft.game.steps_in_python and not self._has_limit:
            self._choose_python_limit()
        is_auto = config.auto_settings if draft.is_open("architecture") else config.architecture == "auto"
        if is_auto and any(draft.is_open(field.name) for field in dataclasses.fields(NetworkSettings)):
            choose_network(draft, self._record)

    def choose_rollout(self) -> None:
        draft = self._draft
        if not draft.config.auto_settings or draft.config.world_model:
            return
        if not (draft.game.steps_in_python or self._has_limit) and self._graph is not None:
            seconds = self._budget.step_seconds + 2 * epoch_seconds(self._graph)
            steps = power_of_two(_COMPILED_SECONDS / seconds, *_COMPILED_STEPS)
            draft.choose(total_timesteps=steps // _SEARCH_COST if draft.config.simulations else steps)
        if draft.is_open("gamma") or draft.is_open("gae_lambda"):
            choose_discount(draft, self._record, self._steps)
        if draft.is_open("num_envs") or draft.is_open("num_steps"):
            choose_rollout(draft, self._budget, self._graph, self._steps)

    def choose_update(self) -> None:
        """Choose what depends on the rollout's final size."""
        draft = self._draft
        if not draft.config.auto_settings or draft.config.world_model:
            return
        choose_update(draft, self._budget, self._graph, self._steps)
        if draft.game.players > 1:
            choose_self_play(draft, self._record, self._steps)
        if draft.game.steps_in_python and (draft.is_open("final_episodes") or draft.is_open("eval_episodes")):
            self._shorten_evaluations()
        suggest_world_model(draft, self._budget.measured_step_seconds)

    def _choose_python_limit(self) -> None:
        if self._budget.is_slow:
            self._draft.choose(total_timesteps=power_of_two(_SLOW_SECONDS / self._budget.step_seconds, 1024, 2**17))
        elif self._has_image:
            self._draft.choose(total_timesteps=_IMAGE_STEPS)
        elif self._draft.game.is_competitive and self._draft.config.opponent is None:
            self._draft.choose(total_timesteps=_SELF_PLAY_STEPS)

    def _shorten_evaluations(self) -> None:
        """Evaluate on fewer episodes if they would take minutes. That changes no weights, so the env is timed."""
        draft = self._draft
        record = vars(self).get("_record")  # it is not worth making for this alone
        length = episode_length(draft, record)
        if length is None:
            has_ended = record is not None and len(record.episode_lengths) > 0
            length = record.episode_lengths.max() if record and has_ended else _GUESSED_LENGTH
        seconds = length * self._budget.measured_step_seconds
        if seconds * draft.defaults.final_episodes <= _MAX_EVALUATION_SECONDS:
            return
        affordable = [count for count in _FEWER_EPISODES if seconds * count <= _MAX_EVALUATION_SECONDS]
        episodes = max(affordable, default=min(_FEWER_EPISODES))
        draft.choose(final_episodes=episodes, eval_episodes=episodes)
        if draft.is_open("final_episodes"):
            milliseconds = 1000 * self._budget.measured_step_seconds
            draft.reasons.append(
                f"A step takes {milliseconds:,.1f} ms, so the evaluation plays only {episodes} episodes. "
                "--final-episodes changes that."
            )

    @property
    def _has_image(self) -> bool:
        return any(map(is_image, all_fields(self._draft).flat))

    @functools.cached_property
    def _graph(self) -> Graph | None:
        """The network, once it has been chosen. A user's own module has no graph yet."""
        config = self._draft.config
        config.check_network()
        return None if config.network.is_custom else model_without_weights(self._draft.game, config).graph

    @property
    def _steps(self) -> float:
        return self._budget.expected_steps(self._draft.config, self._graph)

    @functools.cached_property
    def _record(self) -> RandomPlayRecord | None:
        """Random play, unless the run is too short to spare the steps, or the game shows images."""
        draft = self._draft
        if draft.config.world_model:
            return None
        game = draft.game.for_training()
        steps = min(_RANDOM_PLAY_SHARE * self._budget.expected_steps(draft.config), _RANDOM_STEPS[game.steps_in_python])
        if steps < _MIN_RANDOM_STEPS or self._has_image:
            return None
        if self._budget.is_slow:
            steps = min(steps, _MAX_RANDOM_SECONDS / self._budget.step_seconds)
        runtime = draft.config.runtime(draft.debug)
        wanted = _RANDOM_ENVS[game.steps_in_python]
        if game.may_limit_copies and not draft.is_open("num_envs"):
            wanted = min(wanted, draft.config.num_envs)
        record = record_random_play(game, game.usable_num_envs(wanted, runtime), int(steps), runtime)
        if record is not None:
            draft.reasons.insert(0, f"The choices rest on {record.num_samples:,} steps of random play.")
        return record
