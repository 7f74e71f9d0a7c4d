"""Ranks the uses for a player's item with a trained agent, where the solver would have too many states.

The agent is trained with the game's default preset, once for each task. The uses that it finds plausible on the item
are then each followed by many rollouts of the agent, and the best is measured on rollouts of its own.
"""

import dataclasses
import logging
import tempfile
from pathlib import Path

import numpy as np

import playmill
from playmill import InputError, kit
from playmill.games.poe2.advisor.recommendation import AdviceSource, Ranking
from playmill.games.poe2.crafting.catalog import NORMAL
from playmill.games.poe2.crafting.goal import describe_goal
from playmill.games.poe2.crafting.item import Item
from playmill.games.poe2.crafting.outcomes import OutcomeEnumerator
from playmill.games.poe2.crafting.uses import START_OVER, Use
from playmill.games.poe2.env.placing import place_item
from playmill.games.poe2.env.tables import build_tables
from playmill.games.poe2.game import make_game, with_uses_of_layout
from playmill.games.poe2.solver.cost_distribution import summarize_costs
from playmill.games.poe2.solver.item_levels import CheapestLevel
from playmill.games.poe2.solver.lookahead import RankedUse
from playmill.games.poe2.solver.planning import METHOD_NAMES, NEVER_PLANNED, join_words
from playmill.games.poe2.solver.problem import Problem
from playmill.games.poe2.solver.solution import cache_key
from playmill.games.poe2.task import Task
from playmill.kit.cache import cached_bytes

PRESET = Path(__file__).parent / "presets" / "poe2.toml"

_SEARCH_STEPS = 3_000_000
_NUM_ROLLOUTS = 4000
_MAX_ROLLOUT_STEPS = 50_000
_MAX_CAPPED_SHARE = 0.05  # with more, the cost would rest on the critic's guess

_log = logging.getLogger("playmill")


class LearnerRanker:
    """`task` describes the new bases that starting over would buy, which must be like the item."""

    source: AdviceSource = "learned"
    accuracy = (
        "This is no proven optimum. It is what a trained agent paid in simulations, and a better plan may exist. "
        "The odds of desecration are estimates."
    )

    def __init__(self, task: Task) -> None:
        self._task = with_uses_of_layout(task, is_basic=False)
        self.left_out = join_words([*(METHOD_NAMES[method] for method in task.without), *NEVER_PLANNED])
        tables = build_tables(self._task, is_basic=False, scripted_uses=[], stage_budgets=[])
        game = dataclasses.replace(make_game(self._task, tables, is_basic=False, modifier_ids=False), solve=None)

        everything = Problem(self._task, self._task.uses)
        key = f"poe2 agent {cache_key(everything, ('crafting', 'env'))} {PRESET.read_text(encoding='utf-8')}"
        checkpoint = cached_bytes(key, lambda: _train(game))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "agent.safetensors"
            path.write_bytes(checkpoint)
            self._ranker = playmill.ActionRanker(path, on=game)

    def rank(self, item: Item) -> Ranking:
        task = self._task
        if (item.base.rare_slots, item.item_level) != (task.base.rare_slots, task.item_level):
            raise InputError(
                "This goal needs a trained agent, which plans only with new bases that have the item's own slots and "
                "item level. Leave out --base and --item-level."
            )
        env = self._env_with(item)
        actions = self._ranker.candidates(env)[:, 0].tolist()
        restarts = [
            index
            for index, use in enumerate(task.uses)
            if use.effect == START_OVER and task.is_legal(item.summary, use)
        ]
        return self._rank(env, item, list(dict.fromkeys(actions + restarts)))

    def rank_new_base(self) -> Ranking:
        task = self._task
        given_up = Item(task.base, task.item_level, NORMAL, corrupted=True)
        restart = next(index for index, use in enumerate(task.uses) if use.effect == START_OVER)
        return self._rank(self._env_with(given_up), given_up, [restart])

    def cheapest_level(self) -> CheapestLevel | None:
        return None

    def _env_with(self, item: Item) -> kit.SingleEnv:
        env = kit.SingleEnv(self._ranker.game, ["reset"])
        env.reset()
        place_item(env.state, self._task, item)
        return env

    def _rank(self, env: kit.SingleEnv, item: Item, actions: list[int]) -> Ranking:
        results = self._ranker.rank_by_return(
            env, actions, steps=_SEARCH_STEPS, rollouts=_NUM_ROLLOUTS, max_steps=_MAX_ROLLOUT_STEPS
        )
        best = results[0]
        if best.capped > _MAX_CAPPED_SHARE * len(best.returns):
            raise InputError(
                f"The goal '{describe_goal(self._task.goal)}' is too large for the solver, and too unlikely for the "
                f"trained agent: {best.capped / len(best.returns):.0%} of its tries were unfinished after "
                f"{_MAX_ROLLOUT_STEPS:,} uses. Ask for less."
            )
        uses = [self._ranked(item, self._task.uses[actions[each.index]], -each.episode_return.mean) for each in results]
        interval = (-best.episode_return.high, -best.episode_return.low)
        return Ranking(uses, lambda: summarize_costs(uses[0].expected_cost, np.negative(best.returns)), interval)

    def _ranked(self, item: Item, use: Use, cost: float) -> RankedUse:
        finishes = OutcomeEnumerator(self._task.catalog, self._task.goal).goal_probability(item, use)
        return RankedUse(
            use.names, self._task.price(use) or 0.0, cost, finishes, None, None, None, use.has_estimated_odds
        )


def _train(game: kit.Game) -> bytes:
    """Train an agent, and return its checkpoint."""
    _log.info("Training an agent for this goal, which takes a minute or two. It is cached for next time.")
    with tempfile.TemporaryDirectory() as folder:
        playmill.train(game, out=folder, config=PRESET, final_episodes=0, quiet=True)
        return (Path(folder) / "checkpoints" / "latest.safetensors").read_bytes()
