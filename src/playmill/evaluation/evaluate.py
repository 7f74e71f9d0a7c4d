"""Evaluation. The episodes are fixed in advance, each by its own seed, and every one is played to its end.

So short episodes are not favoured, and the result is the same for any number of games or threads.
"""

import contextlib
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.agents.agent import actor
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.errors import GameError, InputError
from playmill.evaluation.episodes import EpisodePlan, Estimator, RepeatDetector
from playmill.evaluation.statistics import Estimate, estimate_rate
from playmill.evaluation.step_cap import find_cap
from playmill.kit.actions import ActionLayout, Choice
from playmill.kit.optimum import Optimum
from playmill.nn.model import Model
from playmill.runs.policy_source import Player
from playmill.search.lookahead import Lookahead, Searcher
from playmill.utils.array_types import BoolArray, Int64Array
from playmill.utils.formatting import plural
from playmill.utils.seeding import Purpose

_GUESSED_LENGTH = 200  # of an episode; it only decides whether workers are worth starting

# Sampled and random play are only there to compare with, so each gets a budget of steps and a minimum of episodes.
_BASELINE_STEPS = 100_000
_MIN_BASELINE_EPISODES = 30
# Random play may never finish, so it has a step cap of its own.
_RANDOM_CAP_FACTOR = 20  # times the policy's mean length
_MIN_RANDOM_CAP = 1000  # steps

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
    levels: int | None = None
    """How many levels were played, if the game has fixed ones. With several, the intervals are over levels."""
    on_training_levels: bool = False
    """Whether the policy was trained on these levels."""
    all_same: bool = False
    """Whether the episodes were copies of one, because neither the game nor the player had any luck."""
    return_on_these_levels: Estimate | None = None
    """With several levels: the return with an interval over episodes, by which players on them are compared."""
    notes: tuple[str, ...] = ()
    """What the game says that a reader of its results must know."""
    scripted: "Evaluation | None" = None
    """Beside a trained policy: the game's scripted player on the same episodes, if there is one."""
    sampled: "Evaluation | None" = None
    """Beside a greedy policy: the same policy as it played in training, on fewer episodes if they are long."""
    random: "Evaluation | None" = None
    """Beside a trained policy: random legal play, likewise."""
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
            "levels": self.levels,
            "on_training_levels": self.on_training_levels,
            "all_same": self.all_same,
            "return_on_these_levels": self.return_on_these_levels and self.return_on_these_levels.to_json(),
            "notes": list(self.notes),
            "scripted": self.scripted and self.scripted.to_json(),
            "sampled": self.sampled and self.sampled.to_json(),
            "random": self.random and self.random.to_json(),
            "beats_random": self.beats_random,
            "optimum": self.optimum and self.optimum.to_json(),
        }

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Evaluation":
        """Format 1 lacks the keys that are read with `get`."""
        read = Estimate.from_json
        best = values["optimum"]
        baselines = {
            name: cls.from_json(values[name]) for name in ("scripted", "sampled", "random") if values.get(name)
        }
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
            levels=int(values["levels"]) if values.get("levels") else None,
            on_training_levels=bool(values.get("on_training_levels")),
            all_same=bool(values.get("all_same")),
            return_on_these_levels=(
                read(values["return_on_these_levels"]) if values.get("return_on_these_levels") else None
            ),
            notes=tuple(map(str, values.get("notes", ()))),
            scripted=baselines.get("scripted"),
            sampled=baselines.get("sampled"),
            random=baselines.get("random"),
            optimum=best
            and Optimality(best["of"], float(best["value"]), best["ratio"] and read(best["ratio"]), best["about"]),
        )

    @property
    def figures(self) -> dict[str, Estimate]:
        """Every estimate, by the name that users give it."""
        rate = {"success": self.success} if self.success else {}
        return {**self.metrics, "return": self.episode_return, **rate, "length": self.length}

    @property
    def basis(self) -> str:
        """What the figures rest on, as in "1,000 episodes on 4 training levels"."""
        return describe_basis(self.episodes, self.levels, self.on_training_levels, self.all_same)

    @property
    def beats_random(self) -> bool | None:
        """Whether the policy is clearly better than random play, greedy or sampled. None if that was not played."""
        if self.random is None:
            return None
        return self.beats(self.random) or (self.sampled is not None and self.sampled.beats(self.random))

    def beats(self, other: "Evaluation") -> bool:
        """Whether this player is clearly better than another in the same game."""
        if self.episode_return.mean <= 0 and self._capped_share.exceeds(other._capped_share):
            return False  # a cost that was cut short flatters
        if self._own_return.exceeds(other._own_return):
            return True
        is_flattered = other.episode_return.mean <= 0 and other._capped_share.exceeds(self._capped_share)
        return bool(is_flattered and self.success and other.success and self.success.exceeds(other.success))

    def differs_from(self, other: "Evaluation") -> bool:
        """Whether the return, the success rate or the share of capped episodes is clearly another."""
        pairs = [(self._own_return, other._own_return), (self._capped_share, other._capped_share)]
        if self.success and other.success:
            pairs.append((self.success, other.success))
        return any(ours.exceeds(theirs) or theirs.exceeds(ours) for ours, theirs in pairs)

    @property
    def _own_return(self) -> Estimate:
        return self.return_on_these_levels or self.episode_return

    @property
    def _capped_share(self) -> Estimate:
        return estimate_rate(self.capped, self.episodes)

    def rank(self) -> tuple[float, float]:
        """Higher is better. Where the return is a cost, the cap flatters, so fewer capped episodes come first."""
        return (-self.capped / self.episodes if self.episode_return.mean <= 0 else 0, self.episode_return.mean)


def describe_basis(episodes: int, levels: int | None, on_training_levels: bool, all_same: bool) -> str:
    words = plural(episodes, "identical episode" if all_same else "episode")
    if levels is None:
        return words
    return f"{words} on {plural(levels, 'training level' if on_training_levels else 'level')}"


def evaluate_player(
    game: EnvSpec,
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
    envs: VecEnv | None = None,
) -> Evaluation:
    """Play some episodes, in a batch that is opened for them unless one is given."""
    runtime = runtime or Runtime()
    cap = max_steps or find_cap(game, player, runtime)
    plan = EpisodePlan.of(game, episodes, seed, purpose)
    with contextlib.ExitStack() as stack:
        if envs is None:
            steps = episodes * min(cap, game.max_steps or _GUESSED_LENGTH)
            rows = game.num_envs_for_episodes(episodes, num_envs)
            envs = stack.enter_context(make_vec_env(game, rows, runtime, expected_steps=steps))
        choose = actor(envs, player, sample)
        searcher = lookahead and Searcher(envs, player, sample, lookahead, envs.threads)
        uses = _Uses(game.action_layout)
        repeats = RepeatDetector(envs, episodes)

        def act(playing: Int64Array) -> None:
            memory = envs.agent_memory.copy() if searcher else envs.agent_memory
            choose()
            if searcher:
                searcher.improve(np.flatnonzero(playing >= 0), memory)
            uses.count(envs.actions, playing >= 0)
            repeats.add(playing)

        results, capped = envs.play_episodes(plan.seeds, act, cap, cases=plan.cases)

    max_steps = min(cap, game.max_steps or cap)
    estimator = Estimator.of(plan, repeats.all_same(results))
    returns = results.channels[game.objective_channel]
    successes = results.successes * ~capped
    metrics = {name: estimator.mean_or_rate(values) for name, values in results.metrics.items()}
    for name in game.per_success:
        metrics[f"{name}_per_success"] = estimator.ratio(results.metrics[name], successes)
    return Evaluation(
        episodes=episodes,
        mode="search" if lookahead else player if isinstance(player, str) else "sampled" if sample else "greedy",
        capped=int(capped.sum()),
        max_steps=max_steps,
        objective=game.objective_channel,
        episode_return=estimator.mean_or_rate(returns),
        length=estimator.mean(results.lengths).within(1.0, float(max_steps)),
        success=None if np.isnan(successes).any() else estimator.rate(successes),
        metrics=metrics,
        actions=uses.per_episode(episodes),
        levels=plan.levels,
        on_training_levels=isinstance(player, Model) and game.evaluates_training_cases,
        all_same=estimator.all_same,
        return_on_these_levels=Estimator().mean_or_rate(returns) if (plan.levels or 0) > 1 else None,
        notes=tuple(game.notes),
    )


def evaluate_beside_baselines(game: EnvSpec, player: Player, episodes: int, seed: int, **options: Any) -> Evaluation:
    """`evaluate_player`, with the optimum filled in, and for a trained policy the players to compare it with."""
    evaluation = evaluate_player(game, player, episodes, seed, **options)
    if isinstance(player, Model):
        evaluation = _with_baselines(evaluation, game, player, seed, options)
    optimum = find_optimum(game)
    if optimum is None:
        return evaluation
    if optimum.metric is not None and optimum.metric not in evaluation.metrics:
        raise GameError(f"The game's optimum is of '{optimum.metric}', which is none of its metrics.")
    mean, low, high = astuple(evaluation.metrics[optimum.metric] if optimum.metric else evaluation.episode_return)
    best = float(optimum.value)
    ratio = Estimate(mean / best, *sorted([low / best, high / best])) if best else None
    return replace(evaluation, optimum=Optimality(optimum.metric or "return", best, ratio, optimum.about))


def _with_baselines(
    evaluation: Evaluation, game: EnvSpec, model: Model, seed: int, options: Mapping[str, Any]
) -> Evaluation:
    def play(player: Player, episodes: int, max_steps: int) -> Evaluation:
        changes = {"lookahead": None, "sample": True, "max_steps": max_steps}
        return evaluate_player(game, player, episodes, seed, **{**options, **changes})

    def affordable(length: float) -> int:
        return min(evaluation.episodes, max(round(_BASELINE_STEPS / length), _MIN_BASELINE_EPISODES))

    cap = evaluation.max_steps
    random_cap = min(cap, max(math.ceil(_RANDOM_CAP_FACTOR * evaluation.length.mean), _MIN_RANDOM_CAP))
    # Where success is lasting until the cut-off, and every episode did, sampling has nothing to improve on.
    is_perfect = game.survival and evaluation.success is not None and evaluation.success.mean == 1
    needs_sampled = evaluation.mode == "greedy" and not is_perfect
    return replace(
        evaluation,
        scripted=play("scripted", evaluation.episodes, cap) if game.has_scripted_agent else None,
        sampled=play(model, affordable(evaluation.length.mean), cap) if needs_sampled else None,
        random=play("random", affordable(random_cap), random_cap),
    )


def find_optimum(game: EnvSpec) -> Optimum | None:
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

    def count(self, actions: NDArray[np.int32], counting: BoolArray) -> None:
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
