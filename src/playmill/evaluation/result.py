"""`Evaluation`, the result of evaluating an agent, and the rules by which two of them are compared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from playmill.evaluation.statistics import Estimate, estimate_rate
from playmill.utils.formatting import plural

T = TypeVar("T")


@dataclass(frozen=True)
class Optimality:
    """How an agent compares with the optimum that the game's solver has computed."""

    of: str
    """The quantity that is compared: "return", or the name of a metric."""
    value: float
    """The optimum."""
    ratio: Estimate | None
    """The agent's mean divided by the optimum, or None if the optimum is 0."""
    about: str
    """The game's description of its optimum."""

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "ratio": _to_json(self.ratio)}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Optimality":
        ratio = _optional(Estimate.from_json, values["ratio"])
        return cls(values["of"], float(values["value"]), ratio, values["about"])


@dataclass(frozen=True)
class LevelResult:
    """The means over the episodes that were played on one level."""

    level: str
    """The game's name for the level, or its number from 1."""
    episodes: int
    success: float
    episode_return: float
    length: float
    metrics: dict[str, float]

    def to_json(self) -> dict[str, Any]:
        return {("return" if name == "episode_return" else name): value for name, value in vars(self).items()}


@dataclass(frozen=True)
class Evaluation:
    """How well an agent played. Each `Estimate` is a mean with its 95% confidence interval."""

    episodes: int
    """The number of episodes that were played."""
    mode: str
    """How the agent played: "greedy", "sampled", "random", "scripted", "optimal" or "search"."""
    capped: int
    """The number of episodes that the step cap stopped. Their partial returns count, and they are not successes."""
    max_steps: int
    """The step cap, or the game's own limit if that is lower."""
    objective: str
    """The reward channel that `episode_return` sums."""
    episode_return: Estimate
    """The undiscounted sum of the objective over an episode, without weights or shaping."""
    length: Estimate
    """The length of an episode in steps."""
    success: Estimate | None
    """The success rate, or None for a Python env that never reports `is_success`."""
    metrics: dict[str, Estimate]
    """The game's own metrics, each over the episodes that reported it."""
    actions: dict[str, dict[str, float]]
    """For each part of the action with named options, how often each is chosen per episode, commonest first."""
    levels: int | None = None
    """How many levels were played, if the game has fixed ones. With several, the intervals are over levels."""
    on_training_levels: bool = False
    """Whether the policy was trained on these levels."""
    all_same: bool = False
    """Whether all episodes were identical, because neither the game nor the agent is random."""
    return_on_these_levels: Estimate | None = None
    """With several levels, the return with an interval over episodes, for comparing agents on the same levels."""
    notes: tuple[str, ...] = ()
    """The game's own caveats about its results."""
    scripted: "Evaluation | None" = None
    """For a trained policy, the result of the game's scripted agent on the same episodes, if the game has one."""
    sampled: "Evaluation | None" = None
    """For a greedy policy, its result when it samples as in training. It plays fewer episodes if they are long."""
    random: "Evaluation | None" = None
    """For a trained policy, the result of random legal play. It plays fewer episodes if they are long."""
    optimum: Optimality | None = None
    """The comparison with optimal play, if the game has a solver."""
    opponent: str | None = None
    """Who played the other seats, in a game for several. The agent played each seat equally often, and a success is a
    win."""
    exploitability: float | None = None
    """What a best response gains against the agent, on average over the seats, if the game can compute that. It is
    exact, and is 0 for an equilibrium."""
    by_level: tuple[LevelResult, ...] = ()
    """The result on each level that was played, if the game has levels. Only `playmill.evaluate` fills it in."""

    def to_json(self) -> dict[str, Any]:
        """Return the object that `playmill eval --json` prints."""
        return {
            "episodes": self.episodes,
            "mode": self.mode,
            "capped": self.capped,
            "max_steps": self.max_steps,
            "objective": self.objective,
            "return": self.episode_return.to_json(),
            "length": self.length.to_json(),
            "success": _to_json(self.success),
            "metrics": {name: estimate.to_json() for name, estimate in self.metrics.items()},
            "actions": self.actions,
            "levels": self.levels,
            "on_training_levels": self.on_training_levels,
            "all_same": self.all_same,
            "return_on_these_levels": _to_json(self.return_on_these_levels),
            "notes": list(self.notes),
            "scripted": _to_json(self.scripted),
            "sampled": _to_json(self.sampled),
            "random": _to_json(self.random),
            "beats_random": self.beats_random,
            "optimum": _to_json(self.optimum),
            "opponent": self.opponent,
            "exploitability": self.exploitability,
            "by_level": [result.to_json() for result in self.by_level],
        }

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Evaluation":
        """Read what `to_json` wrote. Runs in format 1 lack the keys that are read with `get`."""
        return cls(
            episodes=int(values["episodes"]),
            mode=str(values["mode"]),
            capped=int(values["capped"]),
            max_steps=int(values["max_steps"]),
            objective=str(values["objective"]),
            episode_return=Estimate.from_json(values["return"]),
            length=Estimate.from_json(values["length"]),
            success=_optional(Estimate.from_json, values["success"]),
            metrics={name: Estimate.from_json(each) for name, each in values["metrics"].items()},
            actions={
                part: {option: float(count) for option, count in counts.items()}
                for part, counts in values["actions"].items()
            },
            levels=_optional(int, values.get("levels")),
            on_training_levels=bool(values.get("on_training_levels")),
            all_same=bool(values.get("all_same")),
            return_on_these_levels=_optional(Estimate.from_json, values.get("return_on_these_levels")),
            notes=tuple(map(str, values.get("notes", ()))),
            scripted=_optional(cls.from_json, values.get("scripted")),
            sampled=_optional(cls.from_json, values.get("sampled")),
            random=_optional(cls.from_json, values.get("random")),
            optimum=_optional(Optimality.from_json, values["optimum"]),
            opponent=_optional(str, values.get("opponent")),
            exploitability=None if values.get("exploitability") is None else float(values["exploitability"]),
            by_level=tuple(
                LevelResult(*(each[key] for key in ("level", "episodes", "success", "return", "length", "metrics")))
                for each in values.get("by_level", ())
            ),
        )

    @property
    def figures(self) -> dict[str, Estimate]:
        """Every estimate by its name: the game's metrics, "return", "success" if there is one, and "length"."""
        figures = {**self.metrics, "return": self.episode_return}
        if self.success is not None:
            figures["success"] = self.success
        figures["length"] = self.length
        return figures

    @property
    def basis(self) -> str:
        """The episodes behind the estimates, as in "1,000 episodes on 4 training levels"."""
        basis = describe_basis(self.episodes, self.levels, self.on_training_levels, self.all_same)
        return basis if self.opponent is None else f"{basis} against {self.opponent}"

    @property
    def beats_random(self) -> bool | None:
        """Whether the policy, greedy or sampled, is clearly better than random play. None if that was not played."""
        if self.random is None:
            return None
        return self.beats(self.random) or (self.sampled is not None and self.sampled.beats(self.random))

    def beats(self, other: "Evaluation") -> bool:
        """Return whether this agent is clearly better than another in the same game.

        Normally, its return's interval must lie above the other's. But if returns are costs, an episode that the step
        cap stops early looks cheaper than it is. So an agent that is capped clearly more often never wins, and a
        clearly higher success rate is enough to beat such an agent.
        """
        if self._gains_from_cap_over(other):
            return False
        if self._comparable_return.exceeds(other._comparable_return):
            return True
        if self.success is None or other.success is None:
            return False
        return other._gains_from_cap_over(self) and self.success.exceeds(other.success)

    def differs_from(self, other: "Evaluation") -> bool:
        """Return whether two agents clearly differ in return, success rate or the share of capped episodes."""
        pairs = [(self._comparable_return, other._comparable_return), (self._capped_rate, other._capped_rate)]
        if self.success is not None and other.success is not None:
            pairs.append((self.success, other.success))
        return any(ours.exceeds(theirs) or theirs.exceeds(ours) for ours, theirs in pairs)

    def rank(self) -> tuple[float, float]:
        """Return a sort key that is higher for a better agent.

        If the return is a cost, the agent with fewer capped episodes is better, and the return only breaks ties.
        """
        capped_penalty = -self.capped / self.episodes if self._return_is_cost else 0
        return capped_penalty, self.episode_return.mean

    @property
    def _return_is_cost(self) -> bool:
        """Whether the return is a cost, which looks lower than it is when the cap stops an episode early."""
        return self.episode_return.mean <= 0

    def _gains_from_cap_over(self, other: "Evaluation") -> bool:
        """Return whether this agent's return is a cost, and the cap stopped it clearly more often than the other."""
        return self._return_is_cost and self._capped_rate.exceeds(other._capped_rate)

    @property
    def _comparable_return(self) -> Estimate:
        return self.return_on_these_levels or self.episode_return

    @property
    def _capped_rate(self) -> Estimate:
        return estimate_rate(self.capped, self.episodes)


def describe_basis(episodes: int, levels: int | None, on_training_levels: bool, all_same: bool) -> str:
    """Return a phrase such as "1,000 episodes on 4 training levels" or "100 identical episodes"."""
    words = plural(episodes, "identical episode" if all_same else "episode")
    if levels is None:
        return words
    return f"{words} on {plural(levels, 'training level' if on_training_levels else 'level')}"


def _to_json(value: Estimate | Evaluation | Optimality | None) -> Mapping[str, Any] | None:
    return None if value is None else value.to_json()


def _optional(read: Callable[[Any], T], value: Any) -> T | None:
    """Return `read(value)`, or None for a JSON value that is null or empty."""
    return read(value) if value else None
