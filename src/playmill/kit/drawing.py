"""How a game draws itself. It uses a few shapes, in units of its own, and knows nothing of windows or videos."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from playmill.errors import InputError

Color = tuple[int, int, int]
"""Red, green and blue, each from 0 to 255."""
Point = tuple[float, float]
"""x and y, in the units of the drawing."""

_MAX_DRAWING_NUMBER = 1e9


class Canvas(Protocol):
    """The surface that a game draws on. The origin is at the top left, x runs right and y runs down.

    A shape is filled, unless it is given the `width` of an outline.
    """

    def rect(self, corner: Point, size: Point, color: Color, width: float = 0, rounding: float = 0) -> None:
        """Draw a rectangle from its top left corner. `rounding` is the radius of its corners."""

    def circle(self, centre: Point, radius: float, color: Color, width: float = 0) -> None:
        """Draw a circle."""

    def polygon(self, points: Sequence[Point], color: Color, width: float = 0) -> None:
        """Draw a closed shape through the points."""

    def line(self, points: Sequence[Point], color: Color, width: float = 1) -> None:
        """Draw straight lines from each point to the next."""

    def glow(self, centre: Point, radius: float, color: Color) -> None:
        """Add light that is brightest at the centre, and fades out at the radius."""

    def text(
        self,
        words: str,
        place: Point,
        size: float,
        color: Color,
        align: Literal["left", "centre", "right"] = "left",
        room: float | None = None,
    ) -> None:
        """Draw one line of text, centred vertically on `place`. If it is wider than `room`, its middle is left out."""


class Moment(NamedTuple):
    """One step of an episode, as a drawing sees it."""

    state: Any
    """A copy of the game's state."""
    action: Any
    """The action that led to the state, or None at the start of an episode."""
    outcome: int
    """What that step returned, such as `kit.ONGOING`."""


@dataclass(frozen=True)
class Drawing:
    """How `playmill watch` shows a game.

    Example:
        ```python
        def draw(canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
            state = moments[-1].state
            canvas.circle((state.x, state.y), 0.5, (255, 200, 0))

        drawing = kit.Drawing(draw, width=7, height=7, steps_per_second=5)
        ```
    """

    draw: Callable[[Canvas, Sequence[Moment]], None]
    """A plain Python function. It gets the episode's last `memory` moments, with the present one last."""
    width: float
    """The width of the picture, in any unit that suits the game."""
    height: float
    """The height of the picture, in the same unit."""
    steps_per_second: float
    """The natural pace of the game."""
    memory: int = 1
    """How many moments `draw` gets. Ask for more to draw trails."""
    name_option: Callable[[Any, int, int], str] | None = None
    """A plain function `(state, slot, option)` that names a legal option, if its meaning depends on the state."""

    def __post_init__(self) -> None:
        numbers = (self.width, self.height, self.steps_per_second, self.memory)
        if not all(0 < number < _MAX_DRAWING_NUMBER for number in numbers):
            raise InputError("A drawing needs a positive width, height, steps_per_second and memory.")


class ArcadeAgent(Protocol):
    """A trained policy, as `Game.arcade` gets it."""

    def __call__(self, observation: Mapping[str, Any], mask: Any = None, /) -> Mapping[str, Any]:
        """Return an action, by the names of its parts, for an observation by the names of its fields."""


class Arcade(Protocol):
    """A game that a person plays at the keyboard, with `playmill play`."""

    width: float
    height: float
    ticks_per_second: float

    def tick(self, keys: Collection[str]) -> None:
        """Advance one tick. `keys` are held down, or were pressed since the last tick, as in "left", "space", "a"."""

    def draw(self, canvas: Canvas) -> None:
        """Draw the present state."""

    def summary(self) -> dict[str, float]:
        """Return the numbers to show when the person stops, such as their score."""


def mix(first: Color, second: Color, share: float) -> Color:
    """Blend two colours.

    Args:
        first: The colour at a share of 0.
        second: The colour at a share of 1.
        share: How much of the second colour to take. It is clipped to the range 0 to 1.
    """
    share = min(max(share, 0.0), 1.0)
    red, green, blue = (round(start + (end - start) * share) for start, end in zip(first, second, strict=True))
    return red, green, blue
