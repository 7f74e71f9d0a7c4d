"""Mistakes in the declaration of a game are refused with their cause."""

import dataclasses

import pytest

from playmill import InputError, kit
from support import probe


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"objective": "scor"}, "Did you mean 'score'"),
        ({"action": {}}, "at least one part"),
        ({"action": {"arm": kit.Choice(0)}}, "'arm' has the size 0"),
        ({"action": {"turn": kit.Real(1, 1)}}, "low < high"),
        ({"action": {"my move": kit.Choice(2)}}, "plain Python name"),
        ({"observation": {"a": kit.Set(1, 1), "a_present": kit.Vector(1)}}, "declared twice"),
        ({"observation": {"a": kit.Vector(0)}}, "at least one number"),
        ({"observation": {"view": kit.Vector(1)}}, "another name"),
        ({"metrics": ["style"]}, "`measure`"),
        ({"per_success": ["style"]}, "which is no metric"),
        ({"lower_is_better": ["length"], "higher_is_better": ["length"]}, "twice"),
        ({"cases": 3}, "needs the field `case: kit.i32`"),
        ({"stages": "easy"}, "Stages are a list"),
        ({"frame_skip": 0}, "frame_skip and max_steps"),
    ],
)
def test_a_badly_declared_game_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        dataclasses.replace(probe("bandit"), **change)
