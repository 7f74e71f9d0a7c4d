"""What a sweep searches: NAME=LOW..HIGH, or NAME=A,B,C."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from playmill.envs.sources import GameSource
from playmill.errors import InputError, quote, suggest
from playmill.training.config import NON_LEARNING_SETTINGS, Config
from playmill.utils.settings import convert_settings, flag_name, read_number, setting_types, takes_list

DEFAULT = "default"
DEFAULT_RANGES = (
    "learning-rate=1e-4..1e-2",
    "gamma=0.9,0.95,0.98,0.99,0.997,1",
    "gae-lambda=0.5..1",
    "ent-coef=1e-4..0.1",
    "clip-coef=0.1..0.4",
    "max-grad-norm=0.3..5",
    "update-epochs=1..8",
    "num-minibatches=2..32",
    "num-steps=16,32,64,128",
)
MAX_RANGES, MAX_CHOICES = 200, 1000

_GAME = "game."
_SPAN = re.compile(r"([-+\d.eE_]+?)\s*\.\.\s*([-+\d.eE_]+?)\s*(?::\s*(log|linear))?", re.IGNORECASE)
_LOG_RATIO = 10  # a range that spans this factor is searched by ratios
_FORMS = "Write NAME=LOW..HIGH, with :log or :linear if you like, or NAME=A,B,C."


@dataclass(frozen=True)
class Range:
    """`name` is a flag, as in gamma or game.phase, or an entry of a table, as in reward-weights.time."""

    name: str
    choices: tuple[str, ...] = ()
    low: float = 0
    high: float = 0
    log: bool = False
    whole: bool = False

    @property
    def is_of_game(self) -> bool:
        return self.name.startswith(_GAME)

    @property
    def place(self) -> tuple[str, str]:
        """The setting, and the entry in it if it is a table."""
        setting, _, entry = self.name.removeprefix(_GAME).partition(".")
        return setting.replace("-", "_"), entry

    @property
    def extremes(self) -> Sequence[Any]:
        return self.choices or (self.low, self.high)

    def __str__(self) -> str:
        return ",".join(self.choices) or f"{self.low:g}..{self.high:g}{':log' * self.log}"


class Space:
    """Ranges over the settings of training and of one game."""

    def __init__(self, source: GameSource, texts: Sequence[str], hold: Sequence[str]) -> None:
        self._source = source
        if len(texts) > MAX_RANGES:
            raise InputError(f"A sweep takes up to {MAX_RANGES} ranges.")
        own = [self._parse(text) for text in texts if text.strip().lower() != DEFAULT]
        for each in own:
            if sum(other.name == each.name for other in own) > 1:
                raise InputError(f"{each.name} has two ranges. Give one.")
        usual = [self._parse(text) for text in DEFAULT_RANGES if len(own) < len(texts) or not texts]
        ranges = {each.name: each for each in (*usual, *own)}
        for name in dict.fromkeys(map(flag_name, hold)):
            if ranges.pop(name, None) is None:
                raise InputError(f"{quote(name)} is not searched, so it cannot be held. {suggest(name, ranges)}")
        if not ranges:
            raise InputError("Every range is held, so there is nothing to search.")
        self.ranges = list(ranges.values())
        self.given = [each for each in own if each.name in ranges]  # by the user, and not by default

    def settings(
        self, point: Mapping[str, Any], training: Mapping[str, Any], game: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """What a point changes in training and in the game. A table keeps its other entries from those given."""
        changes: tuple[dict[str, Any], dict[str, Any]] = ({}, {})
        for each in self.ranges:
            if each.name in point:
                (name, entry), into = each.place, changes[each.is_of_game]
                value = point[each.name]
                if entry:
                    value = {
                        **(into.get(name) or (game if each.is_of_game else training).get(name) or {}),
                        entry: value,
                    }
                into[name] = self._typed(each, value)
        return changes

    def point_near(self, training: Mapping[str, Any], game: Mapping[str, Any]) -> dict[str, Any]:
        """These settings, as far as the ranges hold them."""
        point: dict[str, Any] = {}
        for each in self.ranges:
            (name, entry), values = each.place, game if each.is_of_game else training
            value = (values.get(name) or {}).get(entry) if entry else values.get(name)
            if each.choices:
                if equal := [text for text in each.choices if not entry and self._typed(each, text) == value]:
                    point[each.name] = equal[0]
            elif isinstance(value, int | float) and each.low <= value <= each.high:
                point[each.name] = value
        return point

    def _typed(self, each: Range, value: Any) -> Any:
        name, parameters = each.place[0], self._source.parameters
        if each.is_of_game and parameters is not None:
            return parameters.read_flags({name: [value]})[name] if isinstance(value, str) else value
        kind = self._source.settings_type if each.is_of_game else Config
        if isinstance(value, str) and takes_list(setting_types(kind)[name]) and value.lower() != "none":
            value = value.split()
        elif isinstance(value, str) and setting_types(kind)[name] is bool:
            value = {"true": True, "false": False}.get(value.lower(), value)
        return convert_settings(kind, {name: value}, _GAME * each.is_of_game)[name]

    def _parse(self, text: str) -> Range:
        spelling, _, values = (part.strip() for part in text.partition("="))
        prefix = _GAME * spelling.lstrip("-").startswith(_GAME)
        setting, dot, entry = spelling.lstrip("-").removeprefix(prefix).partition(".")
        bare = Range(prefix + flag_name(setting) + dot + entry)
        if not values:
            raise InputError(f"{quote(text)} is no range. {_FORMS}")
        is_whole = self._check_name(bare)
        if ".." in values and "," not in values:
            return _span(bare.name, values, is_whole)
        choices = tuple(dict.fromkeys(part.strip() for part in values.split(";" if ";" in values else ",")))
        if not (2 <= len(choices) <= MAX_CHOICES and all(choices)) or any(_SPAN.match(each) for each in choices):
            raise InputError(f"{quote(text)} needs from 2 to {MAX_CHOICES:,} plain choices. {_FORMS}")
        return Range(bare.name, choices)

    def _check_name(self, each: Range) -> bool | None:
        """Says whether the setting takes only whole numbers, if that is known."""
        (name, entry), parameters = each.place, self._source.parameters
        if each.is_of_game and parameters is not None:
            parameters.check(dict.fromkeys([*parameters.defaults, name]))
            return False if isinstance(parameters.defaults.get(name), float) else None
        hints = setting_types(self._source.settings_type if each.is_of_game else Config)
        if name not in hints:
            known = [
                *map(flag_name, setting_types(Config)),
                *(_GAME + flag_name(k) for k in setting_types(self._source.settings_type)),
            ]
            raise InputError(f"There is no setting {quote(each.name)} to search. {suggest(each.name, known)}")
        if not each.is_of_game and name in {*NON_LEARNING_SETTINGS, "seed"}:
            raise InputError(f"{each.name} is not a setting to tune: it makes no policy truly better.")
        return not entry and hints[name] in (int, int | None)


def _span(name: str, text: str, is_whole: bool | None) -> Range:
    found = _SPAN.fullmatch(text)
    low, high = (read_number(found[1]), read_number(found[2])) if found else (None, None)
    if found is None or low is None or high is None or not -1e300 < low < high < 1e300:
        raise InputError(f"The range of {name} needs two numbers, the lower first, not {quote(text)}. {_FORMS}")
    log = found[3].lower() == "log" if found[3] else 0 < low <= high / _LOG_RATIO
    if log and low <= 0:
        raise InputError(f"The range of {name} is by ratios, so it must begin above 0.")
    whole = isinstance(low + high, int) if is_whole is None else is_whole
    if whole and (low % 1 or high % 1):
        raise InputError(f"{name} takes whole numbers, which {quote(text)} are not.")
    kind = int if whole else float
    return Range(name, low=kind(low), high=kind(high), log=log, whole=whole)
