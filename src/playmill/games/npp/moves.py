"""The six moves of the action space, and their input bytes in replays."""

from playmill import kit
from playmill.games.npp.level import JUMP, LEFT, RIGHT

MOVES = ("nothing", "left", "right", "jump", "jump left", "jump right")
NUM_MOVES = len(MOVES)
FIRST_JUMP_MOVE = 3  # adding this to a move holds jump too

INPUT_OF_MOVE = bytes([0, LEFT, RIGHT, JUMP, JUMP | LEFT, JUMP | RIGHT])


def _move_of(byte: int) -> int:
    buttons = byte & (JUMP | LEFT | RIGHT)
    if buttons & LEFT:  # left wins when both directions are held
        buttons &= ~RIGHT
    return INPUT_OF_MOVE.index(buttons)


MOVE_OF_INPUT = bytes(map(_move_of, range(256)))
"""The move for each input byte, also as a table for `bytes.translate`."""


@kit.rule
def steer_of(move: int) -> int:
    """Return -1 for a move to the left, 1 for a move to the right, and otherwise 0."""
    direction = move % FIRST_JUMP_MOVE
    return -1 if direction == 1 else direction // 2
