"""Evaluation. The episodes are fixed in advance, each by its own seed, and every one is played to its end.

So short episodes are not favoured, and the result is the same for any number of games or threads.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.basics.aliases import Flags, Integers
from playmill.envs.batch import Runtime
from playmill.envs.opening import AnyGame, open_batch, rows_for_episodes
from playmill.errors import GameError, InputError
from playmill.judge.acting import actor
from playmill.judge.searching import Lookahead, Searcher
from playmill.judge.statistics import Estimate, estimate_mean, estimate_rate, estimate_ratio
from playmill.kit.actions import ActionLayout, Choice
from playmill.kit.optimum import Optimum
from playmill.kit.rng import Purpose, derive_seeds
from playmill.policy.model import Model
from playmill.runs.players import Player

DEFAULT_CAP = 10_000  # steps, for a game with no limit of its own
MOST_EPISODES = 10_000_000

_GUESSED_LENGTH = 200  # of an episode; it only decides whether workers are worth starting

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class Optimality:
    of: str
    """"return", or a metric."""
    value: float
    ratio: Estimate | None
    """The player's figure ÷ the optimum. None if that is 0."""
    about: str

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "ratio": self.ratio and self.ratio.to_json()}


@dataclass(frozen=True)
class Evaluation:
    episodes: int
    mode: str
    """"greedy", "sampled", "random", "scripted", "optimal" or "search"."""
    capped: int
    """Episodes that the step cap stopped. They count as they stood, and not as successes."""
    max_steps: int
    objective: str
    """The reward channel that `episode_return` sums."""
    episode_return: Estimate
    length: Estimate
    success: Estimate | None
    """None for a Python env that never reports `is_success`."""
    metrics: dict[str, Estimate]
    """Each over the episodes that reported it."""
    actions: dict[str, dict[str, float]]
    """Uses per episode of each named option that was used, by action part, most used first."""
    scripted: "Evaluation | None" = None
    """Beside a trained policy: the game's scripted player on the same episodes, if there is one."""
    optimum: "Optimality | None" = None
    """If the game can be solved."""

    def to_json(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "mode": self.mode,
            "capped": self.capped,
            "max_steps": self.max_steps,
            "objective": self.objective,
            "return": self.episode_return.to_json(),
            "length": self.length.to_json(),
            "success": self.success and self.success.to_json(),
            "metrics": {name: estimate.to_json() for name, estimate in self.metrics.items()},
            "actions": self.actions,
            "scripted": self.scripted and self.scripted.to_json(),
            "optimum": self.optimum and self.optimum.to_json(),
        }

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Evaluation":
        read, best = Estimate.from_json, values["optimum"]
        return cls(
            episodes=int(values["episodes"]),
            mode=str(values["mode"]),
            capped=int(values["capped"]),
            max_steps=int(values["max_steps"]),
            objective=str(values["objective"]),
            episode_return=read(values["return"]),
            length=read(values["length"]),
            success=values["success"] and read(values["success"]),
            metrics={name: read(each) for name, each in values["metrics"].items()},
            actions={part: {k: float(v) for k, v in uses.items()} for part, uses in values["actions"].items()},
            scripted=values["scripted"] and cls.from_json(values["scripted"]),
            optimum=best
            and Optimality(best["of"], float(best["value"]), best["ratio"] and read(best["ratio"]), best["about"]),
        )

    @property
    def figures(self) -> dict[str, Estimate]:
        """Every estimate, by the name that users give it."""
        rate = {"success": self.success} if self.success else {}
        return {**self.metrics, "return": self.episode_return, **rate, "length": self.length}

    def rank(self) -> tuple[float, float]:
        """Higher is better. Where the return is a cost, the cap flatters, so fewer capped episodes come first."""
        return (-self.capped / self.episodes if self.episode_return.mean <= 0 else 0, self.episode_return.mean)


def evaluate_player(
    game: AnyGame,
    player: Player,
    episodes: int,
    seed: int,
    *,
    purpose: Purpose = Purpose.EVALUATION,
    sample: bool = False,
    max_steps: int | None = None,
    num_envs: int | None = None,
    runtime: Runtime | None = None,
    lookahead: Lookahead | None = None,
) -> Evaluation:
    cap = max_steps or game.max_steps or DEFAULT_CAP
    rows, steps = rows_for_episodes(game, episodes, num_envs), episodes * min(cap, game.max_steps or _GUESSED_LENGTH)
    with open_batch(game, rows, runtime or Runtime(), steps=steps) as batch:
        choose, uses = actor(batch, player, sample), _Uses(game.action_layout)
        searcher = lookahead and Searcher(batch, player, sample, lookahead, batch.threads)

        def act(playing: Integers) -> None:
            memory = batch.memory.copy() if searcher else batch.memory
            choose()
            if searcher:
                searcher.improve(np.flatnonzero(playing >= 0), memory)
            uses.count(batch.board.actions[: batch.count], playing >= 0)

        results, capped = batch.play_out(derive_seeds(seed, purpose, episodes), act, cap)
    is_rated = not np.isnan(results.successes).any()
    metrics = {name: estimate_mean(values[~np.isnan(values)]) for name, values in results.metrics.items()}
    for name in game.per_success:
        metrics[f"{name}_per_success"] = estimate_ratio(results.metrics[name], results.successes * ~capped)
    return Evaluation(
        episodes=episodes,
        mode="search" if lookahead else player if isinstance(player, str) else "sampled" if sample else "greedy",
        capped=int(capped.sum()),
        max_steps=min(cap, game.max_steps or cap),
        objective=game.objective_channel,
        episode_return=estimate_mean(results.channels[game.objective_channel]),
        length=estimate_mean(results.lengths),
        success=estimate_rate(float(results.successes[~capped].sum()), episodes) if is_rated else None,
        metrics=metrics,
        actions=uses.per_episode(episodes),
    )


def evaluate_beside_baselines(game: AnyGame, player: Player, episodes: int, seed: int, **options: Any) -> Evaluation:
    """`evaluate_player`, with the scripted player and the optimum filled in."""
    evaluation = evaluate_player(game, player, episodes, seed, **options)
    if isinstance(player, Model) and game.scripted is not None:
        options["lookahead"] = None
        evaluation = replace(evaluation, scripted=evaluate_player(game, "scripted", episodes, seed, **options))
    if (optimum := find_optimum(game)) is None:
        return evaluation
    if optimum.metric is not None and optimum.metric not in evaluation.metrics:
        raise GameError(f"The game's optimum is of '{optimum.metric}', which is none of its metrics.")
    mean, low, high = astuple(evaluation.metrics[optimum.metric] if optimum.metric else evaluation.episode_return)
    ratio = Estimate(mean / best, *sorted([low / best, high / best])) if (best := float(optimum.value)) else None
    return replace(evaluation, optimum=Optimality(optimum.metric or "return", best, ratio, optimum.about))


def find_optimum(game: AnyGame) -> Optimum | None:
    """None if the game has no solver, or if that gives up."""
    try:
        return game.solve() if game.solve else None
    except InputError as error:
        _log.warning(f"There is no optimum to compare with. {error}")
        return None


def named_choices(layout: ActionLayout) -> dict[str, tuple[int, Sequence[str]]]:
    """The slot and the options of each choice whose options have names."""
    return {
        name: (layout.slot_names.index(name), part.options)
        for name, part in layout.parts.items()
        if isinstance(part, Choice) and not isinstance(part.options, int)
    }


class _Uses:
    """How often each named option was chosen."""

    def __init__(self, layout: ActionLayout) -> None:
        self._choices = {
            name: (slot, options, np.zeros(len(options), np.int64))
            for name, (slot, options) in named_choices(layout).items()
        }

    def count(self, actions: NDArray[np.int32], counting: Flags) -> None:
        for slot, _, counts in self._choices.values():
            counts += np.bincount(actions[:, slot][counting], minlength=len(counts))

    def per_episode(self, episodes: int) -> dict[str, dict[str, float]]:
        return {
            name: {
                labels[option]: float(counts[option] / episodes)
                for option in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
            }
            for name, (_, labels, counts) in self._choices.items()
        }
