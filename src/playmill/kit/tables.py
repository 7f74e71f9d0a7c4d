"""Tables: the read-only data that all envs of a game share."""

from typing import ClassVar

from playmill.jit.bundle import Bundle


class Tables(Bundle):
    """The base class for a game's settings and read-only data, which every rule gets as its second argument.

    Subclass it and annotate fields, as in a dataclass. A field is an `int`, `float` or `bool`, a NumPy array, an array
    from `kit.records`, or other tables. Changing a value or an array's size compiles nothing.

    Example:
        ```python
        class Level(kit.Tables):
            step_cost: float
            walls: NDArray[np.bool_]

        tables = Level(step_cost=0.01, walls=np.zeros((7, 7), bool))
        ```
    """

    _read_only: ClassVar[bool] = True
