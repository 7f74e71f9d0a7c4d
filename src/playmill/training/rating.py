"""The rating of a run in a game against opponents, where the return of self-play says nothing about progress.

Each policy that joins the pool plays random play and a few earlier policies. All results so far are then fitted
together, so the rating can go on rising long after random play has lost every game.
"""

import contextlib
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from playmill.agents.agent import Agent
from playmill.agents.baselines import RandomAgent
from playmill.agents.policy_agent import PolicyAgent
from playmill.envs.make_env import make_vec_env
from playmill.evaluation.episodes import EpisodePlan
from playmill.evaluation.exploitability import find_exploitability
from playmill.evaluation.match import opening_moves_for, play_pair, random_game_length, seatings_per_seed
from playmill.evaluation.ratings import PairResult, fit_ratings
from playmill.evaluation.statistics import Estimate
from playmill.evaluation.step_cap import known_cap
from playmill.nn.model import Model
from playmill.training.builtin_callbacks import EvaluationEnvs
from playmill.training.callback import Callback, Iteration
from playmill.training.evaluations import uses_training_envs
from playmill.training.trainer import Trainer
from playmill.training.trainer_state import FolderState
from playmill.utils.heartbeat import activity
from playmill.utils.seeding import Purpose, derive_seeds

_RANDOM = 0  # a policy is known by its steps, and random play by this
_DISTANCES = (1, 2, 4)  # in the pool, of the earlier policies that a new one plays
_STEP_SHARE = 0.2  # the games take about this many moves for each step of training
_MIN_SEEDS = 16
_MAX_SEEDS = 1000


def latest_rating(games: Sequence[Sequence[Any]]) -> Estimate | None:
    """Return the rating of the newest policy, given `FolderState.rating_games`."""
    if not games:
        return None
    results = {(first, second): PairResult(*result) for first, second, *result in games}
    return fit_ratings(results, _RANDOM)[games[-1][0]]


class Rater(Callback):
    """Rates the policy whenever the pool has grown, and at the end. It logs the metrics under `rating/`."""

    def __init__(self, trainer: Trainer, envs: EvaluationEnvs, state: FolderState) -> None:
        assert trainer.seats is not None
        self._trainer = trainer
        self._pool = trainer.seats.pool
        self._envs = envs
        self._state = state
        self._game_length: float | None = None

    def on_iteration_end(self, iteration: Iteration) -> None:
        has_joined = bool(self._pool.policies) and self._pool.policies[-1].steps == iteration.steps
        if iteration.is_last or (has_joined and self._is_affordable(iteration)):
            self.rate(iteration)

    def _is_affordable(self, iteration: Iteration) -> bool:
        """Return whether training has taken enough steps since the last rating to pay for a Python env's games."""
        spec = self._trainer.spec
        if not spec.steps_in_python:
            return True
        games = self._state.rating_games
        new_steps = iteration.steps - (games[-1][0] if games else 0)
        length = iteration.metrics.get("episode/length", math.inf)
        cost = self._min_seeds * (1 + len(_DISTANCES)) * seatings_per_seed(spec) * length
        return _STEP_SHARE * new_steps >= cost and not self._envs.should_wait()

    @property
    def _min_seeds(self) -> int:
        """The fewest seeds for a pair. A slow env's evaluations are short, and so are these."""
        return min(max(self._trainer.config.eval_episodes // seatings_per_seed(self._trainer.spec), 2), _MIN_SEEDS)

    def rate(self, iteration: Iteration) -> float:
        """Rate the present policy, unless that has been done, and return a number that is higher for a better one."""
        if "rating/mean" not in iteration.metrics:
            agent = self._agent(self._trainer.current_model())
            with activity("rating the policy"), self._envs.borrowed():
                self._play(agent, iteration.steps)
            rating = latest_rating(self._state.rating_games)
            for name, value in vars(rating).items():
                iteration.log(f"rating/{name}", value)
            exploitability = find_exploitability(self._trainer.spec, agent, self._trainer.runtime.mode)
            if exploitability is not None:
                iteration.log("rating/exploitability", exploitability)
        metrics = iteration.metrics
        return -metrics["rating/exploitability"] if "rating/exploitability" in metrics else metrics["rating/mean"]

    def _agent(self, model: Model) -> Agent:
        return PolicyAgent(model, sample=self._trainer.spec.needs_mixed_strategy)

    def _play(self, agent: Agent, steps: int) -> None:
        """Add the games of the present policy to those that are stored."""
        trainer = self._trainer
        spec = trainer.spec
        pool = {policy.steps: policy.model for policy in self._pool.policies}
        # A policy that is not in the pool, and that no other has met, says nothing about the later ones.
        useful = pool.keys() | {second for _, second, *_ in self._state.rating_games}
        games = [game for game in self._state.rating_games if game[0] in useful]
        earlier = [each for each in pool if each < steps and any(game[0] == each for game in games)]
        opponents: dict[int, Agent] = {_RANDOM: RandomAgent()}
        for distance in _DISTANCES:
            if distance <= len(earlier):
                opponents[earlier[-distance]] = self._agent(pool[earlier[-distance]])

        cap = known_cap(spec, trainer.model)
        with contextlib.ExitStack() as stack:
            if uses_training_envs(trainer):
                envs = trainer.game_envs
                envs.set_stages(spec.last_stage)
            else:
                envs = stack.enter_context(make_vec_env(spec, spec.num_envs_for_episodes(_MAX_SEEDS), trainer.runtime))
            self._game_length = self._game_length or random_game_length(envs, cap)
            opening_moves = 0 if spec.needs_mixed_strategy else opening_moves_for(self._game_length)

            new_steps = steps - max(earlier, default=0)
            affordable = _STEP_SHARE * new_steps / (len(opponents) * seatings_per_seed(spec) * self._game_length)
            num_seeds = min(max(round(affordable), self._min_seeds), _MAX_SEEDS)
            seeds = derive_seeds(trainer.config.seed, Purpose.RATING, len(opponents), steps)
            for (name, opponent), seed in zip(opponents.items(), seeds.tolist(), strict=True):
                plan = EpisodePlan.of(spec, num_seeds, seed, Purpose.RATING)
                margins, _ = play_pair(envs, agent, opponent, plan, cap, opening_moves)
                games.append([steps, name, *dataclasses.astuple(PairResult.of(margins))])
        self._state.rating_games = games
