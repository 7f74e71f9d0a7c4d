"""`Game`, which declares a game: its state, rules and tables, and its observations, actions and rewards."""

import keyword
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from playmill.errors import InputError, suggest
from playmill.kit.actions import ActionLayout, Part
from playmill.kit.analysis import Episodes, Table
from playmill.kit.drawing import Arcade, ArcadeAgent, Drawing
from playmill.kit.observations import Field, ObservationLayout
from playmill.kit.optimum import Optimum
from playmill.kit.record_types import Array, Record, dtype_of
from playmill.kit.stages import STAGE_FIELD, Stage, as_stages
from playmill.kit.tables import Tables
from playmill.utils.game_results import DRAW, MARGIN

Outcome: TypeAlias = int
"""What `step` returns: `ONGOING`, `SUCCESS`, `FAILURE`, or `CUTOFF` for truncation."""
ONGOING: Final = 0
"""The episode goes on."""
SUCCESS: Final = 1
"""The episode has terminated, and counts as won."""
FAILURE: Final = 2
"""The episode has terminated, and counts as lost."""
CUTOFF: Final = 3
"""The episode is truncated, as by a time limit. Only this outcome bootstraps from the final observation."""
GAME_OVER: Final = FAILURE
"""A game for several players has terminated. Their returns say who has won."""

Mask: TypeAlias = Array[bool]
"""The action mask of one slot, as `legal` gets it: true for each option that is allowed."""

CASE_FIELD = "case"  # a case is one of a game's numbered levels; see `Game.cases`
TO_PLAY_FIELD = "to_play"

RULES_FOR_A_SEAT = ("observe", "legal", "potential", "measure", "scripted")
MAX_PLAYERS = 64

Strategy: TypeAlias = Callable[[Any], Any]
"""Takes a NumPy array of states, and returns the probability of each option for the seat to play: (states, options)."""

# What the game that `training` makes must have in common with the game that it is evaluated on.
_SHARED_WITH_TRAINING = ("observation", "action", "rewards", "metrics", "stages", "frame_skip", "players")


class Channels:
    """The type of the `reward` that `step` adds to, and of the `out` that `measure` fills. It is for annotations only.

    Each name in the game's `rewards` or `metrics` is a float attribute that starts at zero: `reward.score += 1`. With
    several players, each reward is an array by seat: `reward.score[seat] += 1`.
    """

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def __setattr__(self, name: str, value: float) -> None:
        raise AttributeError(name)


class Replay(NamedTuple):
    """A known solution of one of a game's `cases` (its numbered levels), which training can use as a demonstration."""

    case: int
    """The index of the case that it solves."""
    actions: Mapping[str, Any]
    """For each action part, an array with one row for each action."""
    hold: int = 1
    """How many calls of `step` each action is held for."""


class _NoTables(Tables):
    pass


@dataclass(frozen=True, kw_only=True, eq=False)
class Game:
    """The declaration of a compiled game. Only the first six fields are required.

    Rules are functions marked with `kit.rule`. Each takes the state and the tables first, and only `reset`, `step`
    and `resample_hidden` may change the state. With several `players`, the rules `observe`, `legal`, `potential`,
    `measure` and `scripted` also take the seat that they are for, after the tables.

    Example:
        ```python
        game = kit.Game(
            state=State,
            observation={"offset": kit.Vector(2)},
            action={"move": kit.Choice(["left", "stay", "right"])},
            reset=reset,
            step=step,
            observe=observe,
        )
        ```
    """

    state: type[Record]
    """The record that holds everything that changes during an episode."""
    observation: Mapping[str, Field]
    """The observation space: its fields, by name."""
    action: Mapping[str, Part]
    """The action space: its parts, by name, in the order in which they are chosen."""

    reset: Callable[[Any, Any], None]
    """The rule `(state, tables)` that starts an episode. The state is all zeros, with freshly seeded random streams."""
    step: Callable[[Any, Any, Any, Channels], Outcome]
    """The rule `(state, tables, action, reward)` that applies a legal action, adds rewards and returns the outcome."""
    observe: Callable[..., None]
    """The rule `(state, tables, out)` that fills the observation's fields, which start at zero."""
    legal: Callable[..., int | None] | None = None
    """The rule `(state, tables, action, slot, mask)` that clears the illegal options of one slot.

    The mask starts all true, and `action` holds the earlier slots. The rule may return the number of a later slot, to
    say that the action uses no slot from this one up to, but not including, that one.
    """
    potential: Callable[..., float] | None = None
    """The rule `(state, tables)` that rates a state, for shaping. Training adds `gamma * new - old` to the reward."""
    measure: Callable[..., None] | None = None
    """The rule `(state, tables, out)` that writes the `metrics` when an episode has ended."""
    scripted: Callable[..., None] | None = None
    """The rule `(state, tables, action)` that fills in an action. It is the hand-written baseline `GAME@scripted`."""
    exploring_reset: Callable[..., None] | None = None
    """The rule `(state, tables)` that makes a random state from the middle of an episode, for `--exploring-starts`."""
    cell: Callable[[Any, Any], int] | None = None
    """The rule `(state, tables)` that returns an integer which similar states share, for Go-Explore search.

    By default, states share a cell if they have the same observation.
    """
    resample_hidden: Callable[[Any, Any], None] | None = None
    """The rule `(state, tables)` that redraws whatever a player cannot see, so that search cannot cheat.

    It draws from the state's random streams, which have just been reseeded.
    """
    perfect_information: bool = False
    """Whether a player may know all of the state except its random streams. Search needs this or `resample_hidden`."""
    solve: Callable[[], Optimum] | None = None
    """A plain function that computes optimal play, or raises an `InputError` that says why it cannot."""

    players: int = 1
    """The number of players, whose seats are numbered from 0.

    Unless the game is `simultaneous`, its state needs the field `to_play: kit.i32`, which is the seat that moves next.
    """
    simultaneous: bool = False
    """Whether all players move at once. `step` then gets an array of their actions, by seat."""
    cooperative: bool = False
    """Whether the players are one team. The agent is then evaluated in all seats at once, and gets no rating."""
    exploitability: Callable[[Strategy], float] | None = None
    """A plain function that returns what a best response gains against a `Strategy`, on average over the seats."""
    describe: Callable[[Any, int], str] | None = None
    """A plain function `(state, seat)` that returns what a player sees as text, for `playmill play`."""

    tables: Tables = field(default_factory=_NoTables)
    """The settings and read-only data that all envs share."""
    rewards: Mapping[str, float] = field(default_factory=lambda: {"score": 1.0})
    """The reward channels, and their weights in training."""
    objective: str | None = None
    """The reward channel that evaluation reports as the return, unweighted. By default it is the first."""
    metrics: Sequence[str] = ()
    """The names of the numbers that `measure` writes."""
    per_success: Sequence[str] = ()
    """Metrics that evaluation also reports as their total divided by the successes, under NAME_per_success."""
    lower_is_better: Sequence[str] = ()
    """Metrics, or "length", of which less is better. `compare` and `sweep` rank runs accordingly."""
    higher_is_better: Sequence[str] = ()
    """Metrics, or "length", of which more is better."""
    max_steps: int | None = None
    """The number of calls of `step` after which an episode is truncated."""
    survival: bool = False
    """Whether an episode that lasts until it is truncated counts as a success."""
    frame_skip: int = 1
    """How many calls of `step` each action is held for."""
    search_steps: int = 3000
    """About how many steps `--search` simulates for each decision, unless the user says otherwise."""
    search_depth: int = 100
    """How many steps a search rollout takes before the critic rates it. A poorly trained critic misleads short ones."""
    check_indices: bool = True
    """Whether an index out of range in a rule is an error. Without the checks, it reads or overwrites other memory."""
    version: int = 1
    """Increase this when the game's behaviour changes, so that loading an older checkpoint gives a warning."""
    earlier_states: Sequence[type[Record]] = ()
    """What `state` was before it changed, so that older checkpoints resume their unfinished episodes.

    Fields are copied by name, and arrays as far as they fit. New fields, and reward channels added since, start at 0.
    """
    about: str = ""
    """A line about the data or settings in use, which is shown when a run starts."""
    notes: Sequence[str] = ()
    """Sentences that are shown with every evaluation, such as which levels were skipped."""
    stages: Sequence[Stage] = ()
    """A curriculum, from the easiest stage to the full game.

    The state then needs the field `stage: kit.i32`, which is set to a stage's index before `reset`. Outside training,
    it is always the last stage.
    """
    cases: int = 0
    """How many cases the game has. A case is one of its numbered levels, or any other fixed start state.

    The state then needs the field `case: kit.i32`, which is set before `reset`. Evaluation sets it to each case in
    turn. Training sets it to -1, and the game chooses.
    """
    case_names: Sequence[str] = ()
    """What an evaluation calls each case in its results by level. By default, they are numbered from 1."""
    training: "Callable[[], Game] | None" = None
    """A function that makes the game to train on, if that has other levels. This game is then the test set."""
    trains_on_cases: bool = False
    """Whether the game that `training` makes includes these cases, so that evaluation does not test generalisation."""
    for_policy: "Callable[[Mapping[str, Any], int], Game] | None" = None
    """A function that makes the game to evaluate a trained policy on, if that depends on which cases it trained on.

    It gets the settings in which the policy's training differed from this game, with the values that they had then, and
    the game's `version` at that time. For a new run there are no such settings. Baselines and people play this game as
    it is.
    """
    replays: Callable[[], Iterable[Replay]] | None = None
    """A function that returns known solutions of the cases, for `--demonstrations replays`."""
    analyse: Callable[[Episodes], Sequence[Table]] | None = None
    """A plain function that describes how a policy played, in tables for `playmill report`."""
    drawing: Drawing | None = None
    """How `playmill watch` shows the game."""
    arcade: Callable[[ArcadeAgent, int], Arcade] | None = None
    """A function that makes the game that a person plays with `playmill play`, from a trained agent and a seed."""
    console: Callable[[str | None], dict[str, float]] | None = None
    """A function that `playmill play` calls to play in the terminal. It takes the typed seed and returns a summary."""

    def __post_init__(self) -> None:
        if not (isinstance(self.state, type) and issubclass(self.state, Record)):
            raise InputError("A game's state must be a subclass of kit.Record.")
        if not isinstance(self.tables, Tables):
            raise InputError("A game's tables must be an instance of a subclass of kit.Tables.")
        object.__setattr__(self, "stages", as_stages(self.stages))
        self._check_state_fields()
        _check_names("observation field", [block.name for block in self.observation_layout.blocks])
        _check_names("action part", list(self.action))
        _check_names("reward channel", list(self.rewards))
        _check_names("metric", list(self.metrics))
        self.action_layout  # noqa: B018 (building it checks the parts)
        self._check_rewards()
        self._check_metrics()
        self._check_players()
        if self.frame_skip < 1 or (self.max_steps is not None and self.max_steps < 1):
            raise InputError("A game's frame_skip and max_steps must be at least 1.")
        if self.case_names and len(self.case_names) != self.cases:
            raise InputError(f"The game has {self.cases} cases, but {len(self.case_names)} `case_names`.")
        if min(self.search_steps, self.search_depth) < 1:
            raise InputError("A game's search_steps and search_depth must be at least 1.")

    def _check_state_fields(self) -> None:
        state = dtype_of(self.state)
        for name, is_needed in ((STAGE_FIELD, self.stages), (CASE_FIELD, self.cases)):
            if is_needed and (name not in (state.names or ()) or state[name] != np.int32):
                raise InputError(f"A game with {name}s needs the field `{name}: kit.i32` in its state.")

    def _check_players(self) -> None:
        if not (isinstance(self.players, int | np.integer) and 1 <= self.players <= MAX_PLAYERS):
            raise InputError(f"A game has from 1 to {MAX_PLAYERS} players, not {self.players!r}.")
        if self.players == 1:
            for name in ("simultaneous", "cooperative", "exploitability", "describe"):
                if getattr(self, name):
                    raise InputError(f"`{name}` is for a game with several `players`. Give their number, or drop it.")
            return
        state = dtype_of(self.state)
        if self.takes_turns and (TO_PLAY_FIELD not in (state.names or ()) or state[TO_PLAY_FIELD].kind != "i"):
            raise InputError(
                f"A game for several players needs the field `{TO_PLAY_FIELD}: kit.i32` in its state, which says whose "
                "turn it is. If all move at once, give `simultaneous=True` instead."
            )
        if self.takes_turns and self.frame_skip > 1:
            raise InputError("Players who take turns cannot hold an action for several steps. Drop `frame_skip`.")
        if self.solve is not None or self.replays is not None:
            raise InputError("`solve` and `replays` are for a game with one player. Drop them.")
        if self.exploring_reset is not None:
            raise InputError("`exploring_reset` is for a game with one player. Drop it.")
        if self.survival and not self.cooperative:
            raise InputError("Among opponents, the returns decide who has succeeded. Drop `survival`.")
        if self.exploitability is not None and not (self.takes_turns and self.action_layout.is_one_choice):
            raise InputError("`exploitability` needs players who take turns, and an action that is one kit.Choice.")
        if len(set(self.all_metrics)) < len(self.all_metrics):
            raise InputError(f"playmill itself measures '{MARGIN}' and '{DRAW}'. Give your metric another name.")

    def _check_rewards(self) -> None:
        if not self.rewards or not all(math.isfinite(weight) for weight in self.rewards.values()):
            raise InputError("A game needs at least one reward channel, and finite weights.")
        if self.objective is not None and self.objective not in self.rewards:
            raise InputError(f"No reward channel is called '{self.objective}'. {suggest(self.objective, self.rewards)}")

    def _check_metrics(self) -> None:
        if bool(self.metrics) != (self.measure is not None):
            raise InputError("A game needs both `metrics` and a `measure` rule that writes them, or neither.")
        for name in self.per_success:
            if name not in self.metrics:
                raise InputError(f"`per_success` names '{name}', which is no metric. {suggest(name, self.metrics)}")
        ranked = [*self.lower_is_better, *self.higher_is_better]
        known = [*self.metrics, "length"]
        for name in ranked:
            if name not in known:
                raise InputError(f"The game gives '{name}' a direction, but has no such metric. {suggest(name, known)}")
            if ranked.count(name) > 1:
                raise InputError(f"`lower_is_better` and `higher_is_better` name '{name}' twice.")

    @cached_property
    def observation_layout(self) -> ObservationLayout:
        """Where each observation field lies in a flat row."""
        return ObservationLayout(self.observation)

    @cached_property
    def action_layout(self) -> ActionLayout:
        """The slots of an action, and their columns in a mask."""
        return ActionLayout(self.action)

    @cached_property
    def for_training(self) -> "Game":
        """The game to train on: the one that `training` makes, or else this one."""
        if self.training is None:
            return self
        game = self.training()
        for name in _SHARED_WITH_TRAINING:
            if getattr(game, name, None) != getattr(self, name):
                raise InputError(f"A game's `training` must make a kit.Game with the same {name}.")
        return game

    @property
    def takes_turns(self) -> bool:
        return self.players > 1 and not self.simultaneous

    @property
    def all_metrics(self) -> tuple[str, ...]:
        """The game's own metrics, followed by the two that every game among opponents has."""
        return (*self.metrics, MARGIN, DRAW) if self.players > 1 and not self.cooperative else tuple(self.metrics)

    @property
    def evaluates_training_cases(self) -> bool:
        """Whether evaluation plays fixed cases that training has seen too."""
        return self.cases > 0 and (self.training is None or self.trains_on_cases)

    @property
    def objective_channel(self) -> str:
        """The name of the reward channel that evaluation reports."""
        return self.objective or next(iter(self.rewards))


def _check_names(what: str, names: list[str]) -> None:
    """Refuse names that a rule could not use as attributes. `what` is for messages, as in "action part"."""
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_"):
            raise InputError(f"Rules reach the {what} '{name}' as an attribute, so it needs a plain Python name.")
        if name == "view":
            raise InputError(f"Numba takes any attribute 'view' for NumPy's method. Give the {what} another name.")
        if names.count(name) > 1:
            raise InputError(f"The {what} '{name}' is declared twice.")
