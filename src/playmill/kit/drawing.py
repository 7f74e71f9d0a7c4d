"""How a game shows itself. It draws with a few shapes, in units of its own, and knows nothing of windows or videos."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from playmill.errors import InputError

Color = tuple[int, int, int]
Point = tuple[float, float]


class Canvas(Protocol):
    """x runs right and y down. A shape is filled, unless it is given the `width` of an outline."""

    def rect(self, corner: Point, size: Point, color: Color, width: float = 0, rounding: float = 0) -> None: ...
    def circle(self, centre: Point, radius: float, color: Color, width: float = 0) -> None: ...
    def polygon(self, points: Sequence[Point], color: Color, width: float = 0) -> None: ...
    def line(self, points: Sequence[Point], color: Color, width: float = 1) -> None: ...

    def glow(self, centre: Point, radius: float, color: Color) -> None:
        """Adds light that fades toward the radius."""

    def text(
        self,
        words: str,
        place: Point,
        size: float,
        color: Color,
        align: Literal["left", "centre", "right"] = "left",
        room: float | None = None,
    ) -> None:
        """One line, centred on the place's y. Its middle is left out if it is wider than `room`."""


class Moment(NamedTuple):
    state: Any
    """A copy of the game's record."""
    action: Any
    """The one that led here, or None at the start of an episode."""
    outcome: int


@dataclass(frozen=True)
class Drawing:
    draw: Callable[[Canvas, Sequence[Moment]], None]
    """Plain Python. It gets the episode's last `memory` moments, the present one last."""
    width: float
    height: float
    steps_per_second: float
    """The game's natural pace."""
    memory: int = 1

    def __post_init__(self) -> None:
        if not all(0 < number < 1e9 for number in (self.width, self.height, self.steps_per_second, self.memory)):
            raise InputError("A drawing needs a positive width, height, pace and memory.")


class Agent(Protocol):
    """A trained policy: from an observation by field name, and perhaps a mask, to an action by part name."""

    def __call__(self, observation: Mapping[str, Any], mask: Any = None, /) -> Mapping[str, Any]: ...


class Arcade(Protocol):
    """A game for a person at the keyboard."""

    width: float
    height: float
    ticks_per_second: float

    def tick(self, keys: Collection[str]) -> None:
        """`keys` are held down, or were pressed since the last tick: "left", "space", "a" and so on."""

    def draw(self, canvas: Canvas) -> None: ...

    def summary(self) -> dict[str, float]:
        """What the person has achieved."""


def mix(first: Color, second: Color, share: float) -> Color:
    """`share` of the way from the first colour to the second."""
    share = min(max(share, 0.0), 1.0)
    red, green, blue = (round(one + (other - one) * share) for one, other in zip(first, second, strict=True))
    return red, green, blue
