"""The result on each level of a game that has levels."""

from dataclasses import replace

import pytest

import playmill
from playmill import Evaluation, InputError
from playmill.ui.text import describe_levels
from support.levels import level_game


def evaluated(game, episodes):
    return playmill.evaluate(lambda observation: {"side": 0}, on=game, episodes=episodes)


def test_each_level_has_its_own_means_under_its_name():
    evaluation = evaluated(level_game([1, 0, 1], prizes=[2, 3, 5], case_names=["a", "b", "c"]), 12)
    rows = [(each.level, each.episodes, each.success, each.episode_return) for each in evaluation.by_level]
    assert rows == [("a", 4, 1, 2), ("b", 4, 0, 0), ("c", 4, 1, 5)]
    assert Evaluation.from_json(evaluation.to_json()).by_level == evaluation.by_level
    assert describe_levels(evaluation, shows_all=False).splitlines()[3].split() == ["b", "4", "0%", "0"]


def test_a_sample_of_the_levels_keeps_their_numbers_and_a_long_table_is_printed_on_request():
    evaluation = evaluated(level_game([1] * 90, prizes=range(1, 91)), 40)
    assert [each.episode_return for each in evaluation.by_level] == [int(each.level) for each in evaluation.by_level]
    assert "--by-level" in describe_levels(evaluation, shows_all=False)
    assert len(describe_levels(evaluation, shows_all=True).splitlines()) == 2 + 40
    assert describe_levels(replace(evaluation, by_level=()), shows_all=False) == ""


def test_there_must_be_a_name_for_each_level():
    with pytest.raises(InputError, match="2 cases, but 1"):
        level_game([1, 1], case_names=["a"])
