"""A fast sine and cosine for small angles.

A step of cartpole is so cheap that `math.sin` and `math.cos` would take much of its time. Most games should simply
call `math.sin` and `math.cos`.
"""

import math

from playmill import kit

MAX_FITTED_ANGLE = math.radians(12)


@kit.rule
def sine_and_cosine(angle: float) -> tuple[float, float]:
    """Return the sine and cosine of an angle in radians, correct to eleven digits."""
    if abs(angle) > MAX_FITTED_ANGLE:
        return math.sin(angle), math.cos(angle)
    # The polynomials are Chebyshev fits over the angles at which the pole still stands.
    square = angle * angle
    fourth = square * square
    sine = angle + angle * square * ((-0.1666666666594 + square * 0.00833333035245) - fourth * 0.00019823145955)
    cosine = (1 - square * 0.49999999993463) + fourth * (0.04166663984219 - square * 0.00138725790363)
    return sine, cosine
