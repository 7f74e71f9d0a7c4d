"""Type aliases for annotating a game's code."""

from playmill.kit.actions import Part
from playmill.kit.drawing import Color, Point
from playmill.kit.observations import Field
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array

__all__ = ["BoolArray", "Color", "Field", "Float32Array", "Float64Array", "Int64Array", "Part", "Point"]
