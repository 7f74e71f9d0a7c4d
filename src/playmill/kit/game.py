"""A game: its state, rules and tables, and what it shows, accepts and rewards."""

import keyword
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from playmill.errors import InputError, suggest
from playmill.kit.actions import Action, ActionLayout, Part
from playmill.kit.analysis import Episodes, Table
from playmill.kit.drawing import Agent, Arcade, Drawing
from playmill.kit.observations import Field, Observation, ObservationLayout
from playmill.kit.optimum import Optimum
from playmill.kit.records import Array, Record, Tables, dtype_of
from playmill.kit.stages import STAGE_FIELD, Stage, as_stages

Outcome: TypeAlias = int
ONGOING: Final = 0
SUCCESS: Final = 1
FAILURE: Final = 2
CUTOFF: Final = 3  # stopped from outside, as by a clock: the only ending that bootstraps

Mask: TypeAlias = Array[bool]

CASE_FIELD = "case"


class Channels:
    """What `step` and `metrics` write: a number for each declared name, starting at zero."""

    def __getattr__(self, name: str) -> float:
        raise AttributeError(name)

    def __setattr__(self, name: str, value: float) -> None:
        raise AttributeError(name)


class Replay(NamedTuple):
    case: int
    actions: Mapping[str, Any]
    """By part, an array with a row for each action."""
    hold: int = 1
    """How many calls of `step` each lasts."""


class _NoTables(Tables):
    pass


@dataclass(frozen=True, kw_only=True, eq=False)
class Game:
    """Every rule takes the state and the tables first. docs/writing-games.md has the whole contract."""

    state: type[Record]
    observation: Mapping[str, Field]
    action: Mapping[str, Part]

    reset: Callable[[Any, Any], None]
    """Starts an episode, in a state that is all zeros but for its random streams."""
    step: Callable[[Any, Any, Action, Channels], Outcome]
    observe: Callable[[Any, Any, Observation], None]
    legal: Callable[[Any, Any, Action, int, Mask], int | None] | None = None
    """Strikes options of one slot from a mask that starts all true. The action holds the earlier slots.

    It may return a later slot, to say that the action uses none from this one up to that one.
    """
    potential: Callable[[Any, Any], float] | None = None
    """How promising a state is. Training adds its discounted change to the reward."""
    measure: Callable[[Any, Any, Channels], None] | None = None
    """Writes the `metrics` of an episode that has ended."""
    scripted: Callable[[Any, Any, Action], None] | None = None
    """A hand-written player, as a baseline."""
    cell: Callable[[Any, Any], int] | None = None
    """For search: a number that states share if they are much alike. By default, those with one observation are."""
    resample_hidden: Callable[[Any, Any], None] | None = None
    """For fair search: redraws what a player cannot see, from the state's random streams, which were just reseeded."""
    perfect_information: bool = False
    """Says that a player may know all of the state but its random streams. Search needs this or `resample_hidden`."""
    solve: Callable[[], Optimum] | None = None
    """Works out the optimum, in plain Python, or raises an `InputError` that says why it cannot."""

    tables: Tables = field(default_factory=_NoTables)
    rewards: Mapping[str, float] = field(default_factory=lambda: {"score": 1.0})
    """The reward channels and their weights in training."""
    objective: str | None = None
    """The channel that evaluation reports, unweighted. The first, unless named."""
    metrics: Sequence[str] = ()
    per_success: Sequence[str] = ()
    """Metrics that evaluation also reports as their total ÷ the successes, under NAME_per_success."""
    lower_is_better: Sequence[str] = ()
    """Metrics, or "length", of which less is better. `compare` and `sweep` rank runs by this."""
    higher_is_better: Sequence[str] = ()
    """Metrics, or "length", of which more is better."""
    max_steps: int | None = None
    """Episodes are cut off after this many calls of `step`."""
    survival: bool = False
    """Whether lasting until the cut-off counts as a success."""
    frame_skip: int = 1
    """How many calls of `step` each action is held for."""
    search_steps: int = 3000
    """About how many steps `--search` takes for each decision, unless the user says otherwise."""
    search_depth: int = 100
    """And how far a rollout goes before the critic judges it. A young critic misleads a search that leans on it."""
    check_indices: bool = True
    """Whether an index out of range in a rule is an error. Without the checks, it reads or overwrites other memory."""
    version: int = 1
    """Raise it when the game's behaviour changes, so that users of older checkpoints are told."""
    about: str = ""
    """A line on the data or settings in use, shown when a run starts."""
    notes: Sequence[str] = ()
    """Sentences that every evaluation is shown with, such as which levels were skipped."""
    stages: Sequence[Stage] = ()
    """A curriculum. Before `reset`, the state's `stage: kit.i32` is set to one's index: outside training, the last."""
    cases: int = 0
    """How many fixed starts there are, such as levels. Evaluation picks one by setting the state's
    `case: kit.i32` before `reset`. In training that is -1."""
    training: "Callable[[], Game] | None" = None
    """Makes the game that training plays, if that has other levels. This one is then the test."""
    trains_on_cases: bool = False
    """Says that the game which `training` makes plays these cases too, so that they are no test of new ones."""
    for_policy: "Callable[[Mapping[str, Any], int], Game] | None" = None
    """Makes the game that judges a trained policy, where that depends on which cases the policy has trained on.

    It is given the settings in which that training differed from this game, with the values that they had then, and
    the game's `version` then. A new run gives no settings. Baselines and people play this game as it is.
    """
    replays: Callable[[], Iterable[Replay]] | None = None
    """Known solutions of the cases, for `--demonstrations replays`."""
    analyse: Callable[[Episodes], Sequence[Table]] | None = None
    """For `playmill report`: tables on how a policy played, in plain Python."""
    drawing: Drawing | None = None
    """For `playmill watch`."""
    arcade: Callable[[Agent, int], Arcade] | None = None
    """For `playmill play`: makes the game that a person plays, from a trained agent and a seed."""
    console: Callable[[str | None], dict[str, float]] | None = None
    """Or plays it with a person in the terminal, from the seed that they typed, and returns what they achieved."""

    def __post_init__(self) -> None:
        if not (isinstance(self.state, type) and issubclass(self.state, Record)):
            raise InputError("A game's state must be a subclass of kit.Record.")
        if not isinstance(self.tables, Tables):
            raise InputError("A game's tables must be an instance of a subclass of kit.Tables.")
        state = dtype_of(self.state)
        object.__setattr__(self, "stages", as_stages(self.stages))
        for name, is_needed in ((STAGE_FIELD, self.stages), (CASE_FIELD, self.cases)):
            if is_needed and (name not in (state.names or ()) or state[name] != np.int32):
                raise InputError(f"A game with {name}s needs the field `{name}: kit.i32` in its state.")
        _check_names("observation field", [block.name for block in self.observation_layout.blocks])
        _check_names("action part", list(self.action))
        _check_names("reward channel", list(self.rewards))
        _check_names("metric", list(self.metrics))
        self.action_layout  # noqa: B018 (building it checks the parts)
        if not self.rewards or not all(math.isfinite(weight) for weight in self.rewards.values()):
            raise InputError("A game needs at least one reward channel, and finite weights.")
        if self.objective is not None and self.objective not in self.rewards:
            raise InputError(f"No reward channel is called '{self.objective}'. {suggest(self.objective, self.rewards)}")
        if bool(self.metrics) != (self.measure is not None):
            raise InputError("A game needs both `metrics` and a `measure` rule that writes them, or neither.")
        for name in set(self.per_success) - set(self.metrics):
            raise InputError(f"`per_success` names '{name}', which is no metric. {suggest(name, self.metrics)}")
        directed = [*self.lower_is_better, *self.higher_is_better]
        known = [*self.metrics, "length"]
        for name in directed:
            if name not in known:
                raise InputError(f"The game gives '{name}' a direction, but has no such metric. {suggest(name, known)}")
            if directed.count(name) > 1:
                raise InputError(f"`lower_is_better` and `higher_is_better` name '{name}' twice.")
        if self.frame_skip < 1 or (self.max_steps is not None and self.max_steps < 1):
            raise InputError("A game's frame skip and step limit must be at least 1.")
        if min(self.search_steps, self.search_depth) < 1:
            raise InputError("A game's search_steps and search_depth must be at least 1.")

    @cached_property
    def observation_layout(self) -> ObservationLayout:
        return ObservationLayout(self.observation)

    @cached_property
    def action_layout(self) -> ActionLayout:
        return ActionLayout(self.action)

    @cached_property
    def for_training(self) -> "Game":
        if self.training is None:
            return self
        game, same = self.training(), ("observation", "action", "rewards", "metrics", "stages", "frame_skip")
        for name in same:
            if getattr(game, name, None) != getattr(self, name):
                raise InputError(f"A game's `training` must make a kit.Game with the same {name}.")
        return game

    @property
    def evaluates_training_cases(self) -> bool:
        return self.cases > 0 and (self.training is None or self.trains_on_cases)

    @property
    def objective_channel(self) -> str:
        return self.objective or next(iter(self.rewards))


def _check_names(what: str, names: list[str]) -> None:
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_"):
            raise InputError(f"Rules reach the {what} '{name}' as an attribute, so it needs a plain Python name.")
        if name == "view":
            raise InputError(f"Numba takes any attribute 'view' for NumPy's method. Give the {what} another name.")
        if names.count(name) > 1:
            raise InputError(f"The {what} '{name}' is declared twice.")
