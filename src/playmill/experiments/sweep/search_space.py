"""The search space of a sweep, parsed from texts of the forms NAME=LOW..HIGH and NAME=A,B,C."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from playmill.envs.sources import GameSource
from playmill.errors import InputError, quote, suggest
from playmill.training.config import NON_LEARNING_SETTINGS, Config
from playmill.utils.settings import (
    GAME_PREFIX,
    convert_value,
    convert_words,
    flag_name,
    read_number,
    setting_types,
    takes_list,
)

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
MAX_RANGES = 200
MAX_CHOICES = 1000

_DEFAULT_KEYWORD = "default"  # stands for DEFAULT_RANGES among the user's ranges
_INTERVAL = re.compile(
    r"(?P<low>[-+\d.eE_]+?)\s*\.\.\s*(?P<high>[-+\d.eE_]+?)\s*(?::\s*(?P<scale>log|linear))?", re.IGNORECASE
)
_MAX_BOUND = 1e300  # so that the width of an interval is finite
_MIN_LOG_RATIO = 10  # an interval whose ends differ by this factor is searched on a log scale by default
_SYNTAX_HELP = "Write NAME=LOW..HIGH, with :log or :linear if you like, or NAME=A,B,C."

Params = dict[str, Any]
"""A trial's value for each range, by the range's name: a number from an interval, or the text of a choice."""


class TrialSettings(NamedTuple):
    """Values of training settings and of game settings, by field name."""

    training: dict[str, Any]
    game: dict[str, Any]


@dataclass(frozen=True)
class SearchRange:
    """The values that a sweep tries for one setting: either `choices`, or the interval from `low` to `high`.

    `name` is spelled like a flag, as in "gamma" or "game.phase", and may end in a key, as in "reward-weights.time".
    """

    name: str
    choices: tuple[str, ...] = ()
    low: float = 0
    high: float = 0
    log: bool = False
    is_integer: bool = False

    @property
    def is_game_setting(self) -> bool:
        return self.name.startswith(GAME_PREFIX)

    @property
    def field(self) -> str:
        """The setting's field name, such as "reward_weights"."""
        return self.name.removeprefix(GAME_PREFIX).partition(".")[0].replace("-", "_")

    @property
    def key(self) -> str:
        """The key that is searched within a setting that is a dict, such as "time". It is empty for other settings."""
        return self.name.removeprefix(GAME_PREFIX).partition(".")[2]

    @property
    def extremes(self) -> Sequence[Any]:
        """All choices, or both ends of the interval."""
        return self.choices or (self.low, self.high)

    def section_of(self, settings: TrialSettings) -> dict[str, Any]:
        """Return `settings.game` or `settings.training`, whichever holds this range's setting."""
        return settings.game if self.is_game_setting else settings.training

    def __str__(self) -> str:
        if self.choices:
            return f"{self.name}={','.join(self.choices)}"
        scale = ":log" if self.log else ""
        return f"{self.name}={self.low:g}..{self.high:g}{scale}"


class SearchSpace:
    """Ranges over the settings of training and of one game.

    Attributes:
        ranges: Everything that is searched.
        user_ranges: The ranges that the user wrote, as opposed to the default ones.
    """

    def __init__(self, source: GameSource, texts: Sequence[str], hold: Sequence[str]) -> None:
        """Parse the user's ranges, and leave out those named in `hold`.

        The default ranges are included if there are no `texts`, or if one of them is the word "default".
        """
        self._source = source
        if len(texts) > MAX_RANGES:
            raise InputError(f"A sweep takes up to {MAX_RANGES} ranges.")
        user_ranges = [self._parse(text) for text in texts if text.strip().lower() != _DEFAULT_KEYWORD]
        for name, repeats in Counter(each.name for each in user_ranges).items():
            if repeats > 1:
                raise InputError(f"{name} has two ranges. Give one.")

        wants_defaults = not texts or len(user_ranges) < len(texts)
        defaults = [self._parse(text) for text in DEFAULT_RANGES] if wants_defaults else []
        by_name = {each.name: each for each in (*defaults, *user_ranges)}
        for name in dict.fromkeys(map(flag_name, hold)):
            if name not in by_name:
                raise InputError(f"{quote(name)} is not searched, so it cannot be held. {suggest(name, by_name)}")
            del by_name[name]
        if not by_name:
            raise InputError("Every range is held, so there is nothing to search.")
        self.ranges = list(by_name.values())
        self.user_ranges = [each for each in user_ranges if each.name in by_name]

    def to_overrides(self, params: Params, start: TrialSettings) -> TrialSettings:
        """Convert a trial's `params` to typed settings.

        If a range searches one key of a dict setting, the other keys keep their values from `start`.
        """
        overrides = TrialSettings({}, {})
        for search_range in self.ranges:
            if search_range.name not in params:
                continue
            section = search_range.section_of(overrides)
            value = params[search_range.name]
            if search_range.key:
                others = section.get(search_range.field) or search_range.section_of(start).get(search_range.field)
                value = {**(others or {}), search_range.key: value}
            section[search_range.field] = self._convert(search_range, value)
        return overrides

    def to_params(self, settings: TrialSettings) -> Params:
        """Return the params that reproduce `settings`, leaving out each setting that lies outside its range."""
        params: Params = {}
        for search_range in self.ranges:
            value = search_range.section_of(settings).get(search_range.field)
            if search_range.key:
                value = (value or {}).get(search_range.key)
            if not search_range.choices:
                if isinstance(value, int | float) and search_range.low <= value <= search_range.high:
                    params[search_range.name] = value
            elif not search_range.key:
                matches = [choice for choice in search_range.choices if self._convert(search_range, choice) == value]
                if matches:
                    params[search_range.name] = matches[0]
        return params

    def _convert(self, search_range: SearchRange, value: Any) -> Any:
        """Convert a number, or the text of a choice, to the type of the range's setting."""
        name = search_range.field
        parameters = self._source.parameters
        if search_range.is_game_setting and parameters is not None:  # an argument of a Python env's constructor
            return parameters.read_flags({name: [value]})[name] if isinstance(value, str) else value

        annotation = self._setting_types(search_range)[name]
        label = search_range.name.removesuffix(f".{search_range.key}")
        if isinstance(value, str):
            return convert_words(label, value.split() if takes_list(annotation) else [value], annotation)
        return convert_value(label, value, annotation)

    def _setting_types(self, search_range: SearchRange) -> dict[str, Any]:
        """Return the types of the game's settings or of the training settings, whichever the range belongs to."""
        return setting_types(self._source.settings_type if search_range.is_game_setting else Config)

    def _parse(self, text: str) -> SearchRange:
        """Parse one range, or raise an `InputError` that says what is wrong with it."""
        spelling, _, values = text.partition("=")
        values = values.strip()
        if not values:
            raise InputError(f"{quote(text)} is not a range. {_SYNTAX_HELP}")
        name = _normalize_name(spelling)
        self._check_searchable(SearchRange(name))
        if ".." in values and "," not in values:
            return _parse_interval(name, values, self._takes_integers(SearchRange(name)))

        separator = ";" if ";" in values else ","  # with semicolons, a choice may contain commas
        choices = tuple(dict.fromkeys(choice.strip() for choice in values.split(separator)))
        are_plain = all(choice and not _INTERVAL.match(choice) for choice in choices)
        if not (are_plain and 2 <= len(choices) <= MAX_CHOICES):
            raise InputError(f"{quote(text)} needs from 2 to {MAX_CHOICES:,} plain choices. {_SYNTAX_HELP}")
        return SearchRange(name, choices)

    def _check_searchable(self, search_range: SearchRange) -> None:
        """Raise `InputError` unless the range names a setting that exists and is worth tuning."""
        name = search_range.field
        parameters = self._source.parameters
        if search_range.is_game_setting and parameters is not None:
            parameters.check(dict.fromkeys([*parameters.defaults, name]))
            return
        if name not in self._setting_types(search_range):
            known = [flag_name(each) for each in setting_types(Config)]
            known += [GAME_PREFIX + flag_name(each) for each in setting_types(self._source.settings_type)]
            raise InputError(
                f"There is no setting {quote(search_range.name)} to search. {suggest(search_range.name, known)}"
            )
        if not search_range.is_game_setting and (name in NON_LEARNING_SETTINGS or name == "seed"):
            raise InputError(f"{search_range.name} is not a setting to tune: any gain from it would be luck.")

    def _takes_integers(self, search_range: SearchRange) -> bool | None:
        """Return whether the range's setting takes only integers, or None if a Python env does not reveal that."""
        parameters = self._source.parameters
        if search_range.is_game_setting and parameters is not None:
            return False if isinstance(parameters.defaults.get(search_range.field), float) else None
        return not search_range.key and self._setting_types(search_range)[search_range.field] in (int, int | None)


def _normalize_name(spelling: str) -> str:
    """Spell a range's name like a flag without its leading dashes. The key of a dict stays as it was typed."""
    spelling = spelling.strip().lstrip("-")
    prefix = GAME_PREFIX if spelling.startswith(GAME_PREFIX) else ""
    setting, dot, key = spelling.removeprefix(prefix).partition(".")
    return prefix + flag_name(setting) + dot + key


def _parse_interval(name: str, text: str, is_integer: bool | None) -> SearchRange:
    """Parse LOW..HIGH with an optional scale. If `is_integer` is None, the way the ends are written decides it."""
    match = _INTERVAL.fullmatch(text)
    low = read_number(match["low"]) if match else None
    high = read_number(match["high"]) if match else None
    if match is None or low is None or high is None or not -_MAX_BOUND < low < high < _MAX_BOUND:
        raise InputError(f"The range of {name} needs two numbers, the lower first, not {quote(text)}. {_SYNTAX_HELP}")

    log = match["scale"].lower() == "log" if match["scale"] else 0 < low <= high / _MIN_LOG_RATIO
    if log and low <= 0:
        raise InputError(f"The range of {name} has a log scale, so it must begin above 0.")

    if is_integer is None:
        is_integer = isinstance(low, int) and isinstance(high, int)
    if not is_integer:
        return SearchRange(name, low=float(low), high=float(high), log=log)
    if low % 1 or high % 1:
        raise InputError(f"{name} takes whole numbers, which {quote(text)} are not.")
    return SearchRange(name, low=int(low), high=int(high), log=log, is_integer=True)
