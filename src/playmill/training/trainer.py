"""`Trainer`, which builds PPO and its helpers from a run's settings, and keeps count of steps and time."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from playmill.agents.seating import Opponent
from playmill.algorithms.alphazero import AlphaZero
from playmill.algorithms.calibration.actions import check_action_precision, fit_action_scale
from playmill.algorithms.calibration.critic import initialize_value_bias
from playmill.algorithms.calibration.observations import fit_observations
from playmill.algorithms.curiosity import Curiosity
from playmill.algorithms.demonstrations import collect_demonstrations
from playmill.algorithms.imitation import imitate
from playmill.algorithms.learning_rate import MIN_FACTOR
from playmill.algorithms.minibatches import MinibatchSampler
from playmill.algorithms.ppo import PPO
from playmill.algorithms.relative_values import RelativeValues
from playmill.algorithms.rollouts import episode_ends
from playmill.algorithms.start_states.curriculum import Curriculum
from playmill.algorithms.start_states.demonstration_starts import DemonstrationStarts
from playmill.algorithms.start_states.exploring_starts import ExploringStarts
from playmill.algorithms.start_states.level_replay import LevelReplay
from playmill.algorithms.start_states.protocol import RolloutOutcomes, StartStates
from playmill.algorithms.statistics import RolloutStatistics
from playmill.backends.learner import allocate_rollout
from playmill.envs.demonstrations import Demonstrations
from playmill.envs.make_env import make_vec_env
from playmill.envs.simulator import Simulator
from playmill.envs.spec import EnvSpec
from playmill.errors import PlaymillError
from playmill.evaluation.result import Evaluation
from playmill.nn.model import Model
from playmill.training.config import Config
from playmill.training.episode_metrics import LongestEpisode, take_episode_metrics
from playmill.training.memory_estimate import estimate_bytes
from playmill.training.ranks import local_envs
from playmill.training.seats import Seats
from playmill.training.setup import make_learner
from playmill.utils.deadline import Deadline
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup
from playmill.utils.seeding import Purpose, derive_seeds

_GUESSED_STEPS = 10**7  # assumed for a run with only a time limit, to decide whether workers are worth starting
_CALIBRATION_SHARE = 0.1  # of a time limit, after which the rollouts of calibration are cut short


class Trainer:
    """A run in progress. Call `calibrate` once if the run is new, and then `iterate` until `progress` is 1.

    It writes no files. The caller closes `envs`. With several ranks, each has a trainer with its share of the envs,
    and all must make the same calls.

    Attributes:
        model: The policy. The learner has the newest weights, which `current_model` copies into it.
        game_envs: The vector env of the game. With several players, each of its steps is the move of one seat.
        envs: What the learner collects from. With one player, it is `game_envs`.
        seats: With several players, who plays the other seats.
        local: The position of this rank's envs among the envs of all ranks.
        steps: The transitions collected so far, by all ranks.
        seconds: The time spent on imitation and iterations so far.
        interrupted: Set it to have a slow env's rollout cut short.
    """

    def __init__(
        self,
        spec: EnvSpec,
        config: Config,
        model: Model,
        debug: bool = False,
        group: ProcessGroup = SINGLE_PROCESS,
        *,
        resumed: bool = False,
        opponent: Opponent | None = None,
    ) -> None:
        if model.preprocessor.robust:  # False only for a resumed run of checkpoint format 1, which skips this check
            check_action_precision(model)
        self.spec = spec
        self.config = config
        self.model = model
        self.group = group
        self.local = local_envs(spec, config, group)
        self.runtime = config.runtime(debug)
        self.iterations = 0
        self.steps = 0
        self.seconds = 0.0
        self.interrupted = threading.Event()
        self._deadline = Deadline(self.interrupted)

        num_envs = self.local.stop - self.local.start
        self.memory_bytes = estimate_bytes(spec, replace(config, num_envs=num_envs).for_ppo, model)  # before allocating
        self._reward_weights = spec.reward_weights(config.reward_weights)
        expected_steps = (config.total_timesteps or _GUESSED_STEPS) / group.world_size
        self.game_envs = make_vec_env(
            self._training_spec(),
            num_envs,
            self.runtime,
            expected_steps=expected_steps,
            discount=config.gamma_at(0.0),
            exact=True,
        )
        try:
            self.seats = Seats(self.game_envs, self.local, model, config, opponent) if spec.players > 1 else None
            self.envs = self.game_envs if self.seats is None else self.seats.envs
            self.envs.set_reward_weights(self._reward_weights)
            self.envs.deadline = self._deadline
            model.prepare_envs(self.envs)
            self._build_ppo()
            self._build_start_states(resumed)
            self._longest_episode = LongestEpisode(model, self.game_envs, group, spec.max_steps is not None)
            self.reset_envs()
        except BaseException:
            self.game_envs.close()
            raise

    def _training_spec(self) -> EnvSpec:
        return self.spec.for_training()

    def _build_ppo(self) -> None:
        config = self.config
        envs = self.envs
        self.rollout = allocate_rollout(envs, config.num_steps, with_target_probs=config.simulations > 0)
        self.learner = make_learner(config, self.model, envs, self.rollout, self.group)
        self.curiosity = Curiosity(self.spec.action_layout, config.curiosity, self.group) if config.curiosity else None
        algorithm: type[PPO] = AlphaZero if config.simulations else PPO
        self.ppo = algorithm(
            config=config,
            envs=envs,
            rollout=self.rollout,
            learner=self.learner,
            minibatch_sampler=MinibatchSampler(config, config.memory != "none", envs.threads, self.group),
            statistics=RolloutStatistics(self.model, envs.num_envs, envs.threads, self.group),
            add_reward_bonus=self.curiosity.add_bonus if self.curiosity else None,
            relative_values=RelativeValues(self._num_regular_envs, self.group) if config.relative_values else None,
        )

    def _build_start_states(self, resumed: bool) -> None:
        config = self.config
        envs = self.envs
        self.level_replay: LevelReplay | None = None
        self.curriculum: Curriculum | None = None
        self._demonstrations: Demonstrations | None = None
        self._start_states: list[StartStates] = []
        if config.focus:  # the fraction of the envs that do level replay
            self.level_replay = LevelReplay(envs, self.local, config)
            self._start_states.append(self.level_replay)
        if config.demonstrations != "none":
            game = envs.spec.compiled_game
            assert game is not None and isinstance(envs, Simulator)  # noqa: PT018 (`check_settings` saw to both)
            self._demonstrations = collect_demonstrations(game, config, self.runtime.threads, resumed)
            self._start_states.append(DemonstrationStarts(self._demonstrations, envs, self.local, config))
        if config.exploring_starts:
            assert isinstance(envs, Simulator)
            self._start_states.append(ExploringStarts(envs, self.local, config))
        if config.curriculum and self.spec.stages:
            self.curriculum = Curriculum(self.spec.stages, envs, self.local, config)
            self._start_states.append(self.curriculum)

    @property
    def progress(self) -> float:
        """The fraction of training that is done."""
        return self.config.progress(self.steps, self.seconds)

    @property
    def _num_regular_envs(self) -> int:
        """How many of this rank's first envs start their episodes as the game does. It may exceed their number."""
        return max(self.config.num_regular_envs - self.local.start, 0)

    @property
    def _max_seconds(self) -> float:
        return 60 * (self.config.minutes or math.inf)

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        """Change settings that PPO reads anew in each iteration."""
        self.config = replace(self.config, **changes)
        self.ppo.config = self.config.for_ppo
        self.ppo.minibatch_sampler = replace(self.ppo.minibatch_sampler, config=self.ppo.config)

    def current_model(self) -> Model:
        """Return the model, with the learner's newest weights."""
        self.model.weights = self.learner.weights()
        return self.model

    def iterate(self) -> dict[str, float]:
        """Run one iteration of PPO, update where episodes start, and return the iteration's metrics."""
        seconds_before = self.seconds
        self._deadline.set_seconds_left(self._max_seconds - self.seconds)
        with self._timed():
            for start_states in self._start_states:
                start_states.before_rollout(self.iterations)
            if self.seats is not None:
                self.seats.before_rollout(self.learner, self.config, self.iterations)
            self._longest_episode.before_rollout()
            metrics = self.ppo.iterate(self.iterations, self.progress)
            self._check_divergence(metrics["losses/grad_norm"])
            if not self.group.same_rounding:
                self._broadcast_weights()
        new_steps = sum(self.group.all_gather(int(self.rollout.live.sum())))
        self.steps += new_steps

        with self._timed():  # timed separately, so that the curriculum sees `seconds` with the update included
            self._longest_episode.after_rollout(self.rollout)
            metrics |= self._update_start_states()
            regular_envs = slice(self._num_regular_envs)
            episode_metrics = take_episode_metrics(self.envs, regular_envs, self._reward_weights, self.group)
        if self.seats is not None:
            self.seats.pool.add_if_due(self.current_model, self.steps, self.seconds, self.config)
        self.iterations += 1
        return {
            "seconds": self.seconds,
            **episode_metrics,
            **metrics,
            "time/steps_per_second": new_steps / (self.seconds - seconds_before),
        }

    def calibrate(self) -> None:
        """Prepare a new model: fit its action and observation scales, imitate demonstrations, and bias the critic.

        A model that `init_from` gave keeps its scales and its critic.
        """
        config = self.config
        is_untrained = config.init_from is None
        self._deadline.set_seconds_left(_CALIBRATION_SHARE * self._max_seconds)
        self._broadcast_weights()
        if is_untrained:
            seeds = derive_seeds(config.seed, Purpose.CALIBRATION, config.num_envs)[self.local]
            fit_action_scale(self.model, self.envs, seeds, config.num_steps, self.group)
            fit_observations(self.model, self.ppo, seeds, self.group)
        else:
            self.ppo.statistics.keep_reward_scale()
            self.ppo.learning_rate.factor = MIN_FACTOR  # steering raises it as far as the policy bears
        if self._demonstrations is not None and config.imitation_steps:
            self._imitate(self._demonstrations)
            self.reset_envs()
            self.ppo.collect()  # the critic's bias must fit the new policy
        if is_untrained and not config.simulations:  # search plays both sides of a zero-sum game, whose mean is 0
            initialize_value_bias(self.model, self.ppo, self.group)
        self.model.masked = self.envs.mask_source is not None
        if self.spec.steps_in_python and self.spec.players > 1:  # a later seat may have masks where the first has none
            self.model.masked = True
        self.envs.take_totals()  # these episodes must not count in the first metrics
        self.reset_envs()

    def reset_envs(self) -> None:
        """Discard the episodes in progress, and start new ones."""
        for start_states in self._start_states:
            start_states.before_reset()
        self.ppo.statistics.reward_estimator.running_returns[:] = 0
        self._longest_episode.before_reset()
        seeds = derive_seeds(self.config.seed, Purpose.TRAINING, self.config.num_envs, self.iterations)
        self.envs.reset(seeds[self.local])

    def count_evaluation(self, evaluation: Evaluation) -> None:
        """Note an evaluation during training. Its steps count only in a run with a world model."""

    def episodes_in_time(self, episodes: int) -> int:
        """Return how many of an evaluation's episodes fit into `eval_seconds`, which only such a run has."""
        return episodes

    def all_gather_envs(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Return an array with a row for each env of all ranks, given one with a row for each of this rank's."""
        return self.group.all_gather_rows(rows, self.local, self.config.num_envs)

    def _update_start_states(self) -> dict[str, float]:
        if not self._start_states:
            return {}
        ended = episode_ends(self.rollout)
        succeeded = self.rollout.successes.reshape(ended.shape)
        outcomes = RolloutOutcomes(
            ended=self.all_gather_envs(ended.T).T,
            succeeded=self.all_gather_envs(succeeded.T).T,
            iteration=self.iterations,
            steps=self.steps,
            seconds=self.seconds,
        )
        metrics: dict[str, float] = {}
        for start_states in self._start_states:
            metrics |= start_states.after_rollout(outcomes)
        return metrics

    def _imitate(self, demonstrations: Demonstrations) -> None:
        assert isinstance(self.envs, Simulator)
        new_learner = functools.partial(make_learner, self.config, self.model, group=self.group)
        minibatch_sampler = self.ppo.minibatch_sampler
        statistics = self.ppo.statistics
        with self._timed():
            imitate(self.model, self.envs, demonstrations, self.config, new_learner, minibatch_sampler, statistics)
        self.learner.set_weights(self.model.weights)
        self._broadcast_weights()

    def _check_divergence(self, grad_norm: float) -> None:
        if not math.isfinite(grad_norm):
            raise PlaymillError(
                f"Training diverged after {self.steps:,} steps: the gradient is {grad_norm}. The checkpoints "
                "are untouched. Lower the learning rate, or normalise observations and rewards."
            )

    def _broadcast_weights(self) -> None:
        """Give all ranks the weights of rank 0."""
        if self.group.world_size > 1:
            for _, weights in sorted(self.current_model().weights.items()):
                self.group.broadcast(weights)
            self.learner.set_weights(self.model.weights)

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        """Add the time of a block to `seconds`. It is the slowest rank's, so that all agree on when to stop."""
        started = time.perf_counter()
        yield
        self.seconds += float(self.group.all_gather_scalar(time.perf_counter() - started).max())
