"""Proximal policy optimisation (Schulman and others, 2017): collect, estimate advantages, update, report."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.algorithms.action_ranges import check_action_precision, fit_action_scale
from playmill.algorithms.curiosity import Curiosity
from playmill.algorithms.demonstrations import HeadStarts, gather
from playmill.algorithms.gae import RewardScale, Rows, estimate_advantages, explained_variance
from playmill.algorithms.imitation import imitate
from playmill.algorithms.minibatches import minibatches
from playmill.algorithms.observation_ranges import fit_origin, standardize_odd_grids
from playmill.algorithms.start_states.curriculum import Curriculum
from playmill.algorithms.start_states.level_replay import Focus
from playmill.backends.learner import Losses, Objective, allocate_rollout
from playmill.envs.make_env import make_vec_env
from playmill.envs.simulator import Simulator
from playmill.envs.spaces.codecs import ObservationOrigin
from playmill.envs.spec import EnvSpec
from playmill.errors import PlaymillError
from playmill.kit.game import CUTOFF, ONGOING
from playmill.nn.architecture import VALUE_HEAD
from playmill.nn.encoder import StatisticsUpdater
from playmill.nn.model import Model
from playmill.nn.pca import Components
from playmill.training.config import Config
from playmill.training.memory_estimate import estimate_bytes
from playmill.training.ranks import own_games
from playmill.training.setup import make_learner
from playmill.utils.array_types import BoolArray, Float32Array
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup
from playmill.utils.seeding import Purpose, derive_seeds, generator

_GUESSED_STEPS = 10**7  # of a run that ends by the clock; it only decides whether workers are worth starting
# The share of a run over which risk comes in. A learner that is wary from the start shuns its first lucky successes.
_RISK_RAMP = 0.3


class Trainer:
    """A run in progress. Between calls of `iterate`, its attributes are all that a checkpoint needs.

    In a team, each rank plays its `own` share of the games, and everything that is learned is of all of them.
    """

    def __init__(
        self,
        game: EnvSpec,
        config: Config,
        model: Model,
        debug: bool = False,
        group: ProcessGroup = SINGLE_PROCESS,
        *,
        resumed: bool = False,
    ) -> None:
        if model.encoder.robust:  # a run of checkpoint format 1 goes on as it began
            check_action_precision(model)
        self.game, self.config, self.group, self.own = game, config, group, own_games(game, config, group)
        games = self.own.stop - self.own.start
        self.bytes = estimate_bytes(game, replace(config, num_envs=games), model)  # it may refuse, so it comes first
        self.model = model  # its weights are brought up to date by `current_model`
        self.runtime = config.runtime(debug)
        self.iterations = self.steps = 0
        self.seconds = 0.0
        self.reward_scale = RewardScale(np.zeros(games))
        is_staged = game.stages and config.curriculum
        self.curriculum = Curriculum(game.stages, config.num_regular_envs, config.earlier_share) if is_staged else None
        self.curiosity = Curiosity(game.action_layout, group) if config.curiosity else None
        self._weights = game.reward_weights(config.reward_weights)
        self._live: Rows = slice(None)  # the rollout's rows that are transitions
        self._episode_steps = np.zeros(games, np.int64)  # of each game's unfinished episode
        steps = (config.total_timesteps or _GUESSED_STEPS) / group.world_size
        self.envs = make_vec_env(
            game.for_training(), games, self.runtime, expected_steps=steps, discount=config.gamma, exact=True
        )
        try:
            self.envs.set_reward_weights(self._weights)
            model.prepare(self.envs)
            self.rollout = allocate_rollout(self.envs, config.num_steps)
            self.learner = make_learner(config, model, self.envs, self.rollout, group)
            self._statistics = StatisticsUpdater(model.encoder, self.envs.threads, model.fields.pooled, group)
            self.focus = Focus(self.envs.spec.cases, config, self.own) if config.focus else None
            self._shown, self._head_starts = None, None
            if config.demonstrations != "none" and isinstance(self.envs, Simulator):
                assert self.envs.spec.compiled_game is not None
                self._shown = gather(self.envs.spec.compiled_game, config, self.runtime.threads, resumed)
                self._head_starts = HeadStarts(self.envs, self._shown, config, self.own)
            self.restart_games()
        except BaseException:
            self.envs.close()
            raise

    def deal_stages(self) -> None:
        if self.curriculum:
            stages = self.curriculum.dealt()
            self.envs.set_stages(np.pad(stages, (0, self.config.num_envs - len(stages)), "edge")[self.own])

    def of_all_games(self, rows: NDArray[Any]) -> NDArray[Any]:
        """From an array with a row for each of this rank's games."""
        return self.group.all_gather_rows(rows, self.own, self.config.num_envs)

    def restart_games(self) -> None:
        self.deal_stages()
        if self.curriculum:
            self.curriculum.restarted()
        self.reward_scale.running[:] = 0
        self._episode_steps[:] = 0
        self.envs.reset(
            derive_seeds(self.config.seed, Purpose.TRAINING, self.config.num_envs, self.iterations)[self.own]
        )

    def calibrate(self) -> None:
        """Play a little that is not trained on, to scale actions and observations and to level the critic."""
        self._take_leaders_weights()
        model, group = self.model, self.group
        seeds = derive_seeds(self.config.seed, Purpose.CALIBRATION, self.config.num_envs)[self.own]
        fit_action_scale(model, self.envs, seeds, self.config.num_steps, group)

        def observe(origin: ObservationOrigin) -> Float32Array:
            model.origin = origin
            model.prepare(self.envs)
            self.envs.reset(seeds)
            self._collect()
            return self.rollout.observations[self._live]

        observations = fit_origin(model, observe, group)
        standardize_odd_grids(model, observations, group)
        self._statistics.add(observations)
        components = Components(model.encoder, group) if model.encoder.components else None
        while components and not components.add(observations):
            self._collect()
            observations = self.rollout.observations[self._live]
            self._statistics.add(observations)
        self._imitate()
        self._level_critic()
        self.model.masked = self.envs.mask_source is not None
        self.envs.take_totals()
        self.restart_games()

    def _imitate(self) -> None:
        if not (self._shown and self.config.imitation_steps and isinstance(self.envs, Simulator)):
            return
        started = time.perf_counter()
        imitate(self.model, self.envs, self._shown, self.config, self.group)
        self.seconds += max(self.group.all_gather(time.perf_counter() - started))
        self.learner.set_weights(self.model.weights)
        self._take_leaders_weights()
        self.restart_games()
        self._collect()

    def _level_critic(self) -> None:
        """Shift the critic to the mean return seen.

        Its first output is an accident of the seed. Where rewards are costs and that output is positive, every
        ending looks like a loss, and the policy learns never to finish.
        """
        config, ended, live = self.config, self._ended(), self._live
        rewards = self.rollout.rewards.reshape(ended.shape)
        scale = RewardScale(np.zeros(self.envs.num_envs)).update(rewards, ended, config.gamma, live, self.group)
        nothing = np.zeros_like(rewards)
        returns = estimate_advantages(rewards, nothing, nothing, ended, config.gamma, gae_lambda=1.0).ravel()[live]
        (earned, _), (expected, _) = map(self.group.mean_and_variance, (returns, self.learner.rollout_values()[live]))
        self.model.weights[f"{VALUE_HEAD}.bias"] += earned / (scale if config.norm_reward else 1) - expected
        self.learner.set_weights(self.model.weights)

    def _take_leaders_weights(self) -> None:
        if self.group.world_size > 1:
            for _, weights in sorted(self.current_model().weights.items()):
                self.group.broadcast(weights)
            self.learner.set_weights(self.model.weights)

    @property
    def progress(self) -> float:
        return self.config.progress(self.steps, self.seconds)

    def current_model(self) -> Model:
        self.model.weights = self.learner.weights()
        return self.model

    def iterate(self) -> dict[str, float]:
        """One round of PPO. Returns its metrics."""
        config, rollout = self.config, self.rollout
        remaining = 1 - self.progress
        learning_rate = config.learning_rate * (remaining if config.anneal_lr else 1)
        ent_coef = config.ent_coef * remaining**config.ent_decay

        started = time.perf_counter()
        if self.focus:
            self.envs.set_cases(self.focus.deal(self.iterations))
        if isinstance(self.envs, Simulator):  # it keeps count itself, through head starts and checkpoints too
            self._episode_steps[:] = self.envs.episode_lengths
        samples = self._collect()
        if self.game.max_steps is None:
            self._note_longest_episode()
        collected = time.perf_counter()

        curiosity = self._add_curiosity()
        if config.norm_reward:
            rewards = rollout.rewards.reshape(config.num_steps, -1)
            self.model.reward_scale = self.reward_scale.update(
                rewards, self._ended(), config.gamma, self._live, self.group
            )
        self._estimate_advantages()
        explained = explained_variance(rollout.values[self._live], rollout.returns[self._live], self.group)
        estimated = time.perf_counter()

        objective = Objective(config.clip_coef, config.clip_coef_vf, config.vf_coef, ent_coef, config.aux_coef)
        losses = self._update(objective, learning_rate)
        self.learner.finish_update(self.iterations)
        # Only now: had the statistics moved since collecting, the first probability ratio would not be 1.
        self._statistics.add(rollout.observations[self._live])
        self._assist()
        if not self.group.same_rounding:
            self._take_leaders_weights()
        counts, clocks, episodes = zip(
            *self.group.all_gather((samples, time.perf_counter() - started, self._episode_metrics())), strict=True
        )
        samples, finished = sum(counts), started + max(clocks)

        self.iterations += 1
        self.steps += samples
        self.seconds += max(clocks)
        return {
            "seconds": self.seconds,
            **_merged(episodes),
            **curiosity,
            **self.learner.metrics(),
            **self._advance_curriculum(),
            **{f"losses/{name}": value for name, value in losses.items()},
            "losses/explained_variance": explained,
            "schedule/learning_rate": learning_rate,
            "schedule/ent_coef": ent_coef,
            "schedule/reward_scale": self.model.reward_scale,
            "time/steps_per_second": samples / (finished - started),
            "time/collect": collected - started,
            "time/advantages": estimated - collected,
            "time/update": finished - estimated,
        }

    def _collect(self) -> int:
        """Fill the rollout, and count its transitions. An agent that has left or an env that resets makes none."""
        live = self.rollout.live
        self.learner.collect()
        while not live.any():
            self.learner.collect()
        self._live = slice(None) if live.all() else np.flatnonzero(live)
        return int(live.sum())

    def _ended(self) -> BoolArray:
        ended: BoolArray = (self.rollout.outcomes != ONGOING) | ~self.rollout.live
        return ended.reshape(self.config.num_steps, -1)

    def _note_longest_episode(self) -> None:
        """The length is rounded up by at most one rollout."""
        live = self.rollout.live.reshape(self.config.num_steps, -1)
        ended = self._ended() & live
        has_ended = ended.any(axis=0)
        self._episode_steps += live.sum(axis=0) * self.game.frame_skip
        longest = self.group.all_gather_scalar(self._episode_steps[has_ended].max(initial=0)).max()
        self.model.longest_episode = max(self.model.longest_episode, int(longest))
        steps_since_ending = ended[::-1].argmax(axis=0)
        self._episode_steps[has_ended] = steps_since_ending[has_ended]

    def _add_curiosity(self) -> dict[str, float]:
        if self.curiosity is None:
            return {}
        bonuses = self.config.curiosity * self.curiosity.bonuses(self.rollout)
        self.rollout.rewards[:] += bonuses
        return {"curiosity/bonus": float(self.group.mean_and_variance(bonuses[self._live])[0])}

    def _estimate_advantages(self) -> None:
        """Fill in the rollout's advantages and returns from its values."""
        config, rollout, ended = self.config, self.rollout, self._ended()
        last_rows = np.arange(len(rollout.live) - rollout.games, len(rollout.live))
        last_values = self.learner.following_values(self.envs.observations, last_rows)
        next_values = np.concatenate([rollout.values[rollout.games :], last_values])
        next_values[ended.ravel()] = 0
        cut_off = np.flatnonzero(rollout.outcomes == CUTOFF)
        if len(cut_off):
            next_values[cut_off] = self.learner.following_values(rollout.final_observations[cut_off], cut_off)

        advantages = estimate_advantages(
            rollout.rewards.reshape(ended.shape) / np.float32(self.model.reward_scale),
            rollout.values.reshape(ended.shape),
            next_values.reshape(ended.shape),
            ended,
            config.gamma,
            config.gae_lambda,
            config.risk * self.model.reward_scale * min(self.progress / _RISK_RAMP, 1) ** 2,
        ).ravel()
        rollout.returns[:] = advantages + rollout.values  # before normalising, or the critic would lose its units
        if config.norm_adv:
            mean, variance = self.group.mean_and_variance(advantages[self._live])
            advantages = (advantages - mean) / (np.sqrt(variance) + 1e-8)
        rollout.advantages[:] = advantages
        self.learner.prepare(config.gamma, config.gae_lambda)

    def _update(self, objective: Objective, learning_rate: float) -> dict[str, float]:
        """Passes over the rollout in shuffled minibatches. Returns the means of what they measured."""
        config, rollout = self.config, self.rollout
        shuffler = generator(config.seed, Purpose.SHUFFLING, self.iterations, self.group.rank)
        span = config.memory_span if config.memory != "none" else None
        measured = []
        too_far = False
        for epoch in range(config.update_epochs):
            if epoch > 0 and config.recompute_advantages:
                rollout.values[:] = self.learner.rollout_values()
                self._estimate_advantages()
            for rows in minibatches(rollout, config.num_minibatches, span, shuffler, self.group, self.envs.threads):
                losses, grad_norm = self.learner.backward(rows, objective)
                measured.append((*losses, grad_norm))
                too_far = config.target_kl is not None and float(losses.approx_kl) > config.target_kl
                if too_far:
                    break
                self.learner.step(learning_rate, config.max_grad_norm, config.weight_decay)
            if too_far:
                break
        means = np.mean([[float(each) for each in row] for row in measured], axis=0).tolist()  # only now: a GPU waits
        if not math.isfinite(means[-1]):
            raise PlaymillError(
                f"Training diverged after {self.steps:,} steps: the gradient is {means[-1]}. The checkpoints "
                "are untouched. Lower the learning rate, or normalise observations and rewards."
            )
        return dict(zip((*Losses._fields, "grad_norm"), means, strict=True)) | {"minibatches": len(measured)}

    def _outcomes(self) -> list[BoolArray]:
        """Where episodes ended and where they succeeded, shaped (steps, games of all ranks)."""
        ended = self._ended()
        return [self.of_all_games(each.reshape(ended.shape).T).T for each in (ended, self.rollout.successes)]

    def _assist(self) -> None:
        if self.focus:
            self.focus.weigh(*self._outcomes())
        if self._head_starts:
            self._head_starts.deal(np.asarray(self._ended().any(axis=0)), self.iterations)

    def _advance_curriculum(self) -> dict[str, float]:
        if self.curriculum is None:
            return {}
        ended, succeeded = (each[:, : self.config.num_regular_envs] for each in self._outcomes())
        metrics = self.curriculum.update(ended, succeeded, self.steps, self.seconds)
        self.deal_stages()
        return metrics

    def _episode_metrics(self) -> dict[str, float]:
        """Means over the episodes that ended in this rollout, in the game's own units."""
        totals = self.envs.take_totals(slice(max(self.config.num_regular_envs - self.own.start, 0)))
        sums = {
            "episode/return": totals.channels[self.envs.spec.objective_channel],
            "episode/reward": sum(weight * totals.channels[name] for name, weight in self._weights.items()),
            "episode/length": totals.lengths,
            "episode/success": totals.successes,
            **{f"reward/{name}": total for name, total in totals.channels.items()},
            **{f"metrics/{name}": total for name, total in totals.metrics.items()},
        }
        means = {name: float(total / totals.episodes) for name, total in sums.items() if totals.episodes}
        means = {name: mean for name, mean in means.items() if not math.isnan(mean)}
        return {"episode/count": int(totals.episodes), **means}


def _merged(by_rank: Sequence[dict[str, float]]) -> dict[str, float]:
    """The ranks' episode metrics as one."""
    if len(by_rank) == 1:
        return by_rank[0]
    merged = {}
    for name in dict.fromkeys(name for metrics in by_rank for name in metrics):
        means, counts = zip(*((each[name], each["episode/count"]) for each in by_rank if name in each), strict=True)
        merged[name] = sum(means) if name == "episode/count" else float(np.average(means, weights=counts))
    return merged
