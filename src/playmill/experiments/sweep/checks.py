"""Refuses, before a sweep starts, what would spoil trial after trial."""

import contextlib

from playmill.envs.python.game import PythonGame
from playmill.errors import InputError
from playmill.evaluation.evaluate import evaluate_player
from playmill.experiments.metric import figure_of
from playmill.experiments.sweep.ranges import Space
from playmill.experiments.sweep.trials import Bench
from playmill.training.config import NON_LEARNING_SETTINGS, checked_config
from playmill.training.effects import Requirement, no_effect_message, unmet_requirements
from playmill.training.launch import Plan
from playmill.training.load_config import LayeredSettings
from playmill.utils.seeding import Purpose
from playmill.utils.settings import plain_values

_BATCH_SHAPE = ("num-minibatches", "num-steps", "num-envs")


def check_ranges_and_metric(bench: Bench, space: Space, start: Plan) -> None:
    """A value that fails only in the company of others is left to the trials."""
    first = plain_values(start.config)
    for each in space.ranges:
        if each.is_of_game or each.name in _BATCH_SHAPE:
            continue
        for value in each.extremes:
            training, _ = space.settings({each.name: value}, first, bench.layers.game)
            if each.place[0] == "reward_weights" or not _is_valid(first, training):
                bench.plan((training, {}))  # slower, but it knows the game, and lets a preset's values give way
    game = start.loaded.game
    if not isinstance(game, PythonGame):  # an env shows its metrics only as episodes end
        figure_of(evaluate_player(game, "random", 2, 0, purpose=Purpose.CALIBRATION, max_steps=2), bench.metric.name)


def _is_valid(first: dict[str, object], changes: dict[str, object]) -> bool:
    try:
        checked_config(LayeredSettings(dict(first)).add(changes, {}).training)
    except InputError:
        return False
    return True


def check_effects(bench: Bench, space: Space, start: Plan) -> None:
    """Refuse a setting or a range of the user's that has no effect wherever the ranges lead."""
    game = None if any(each.is_of_game for each in space.ranges) else start.loaded.game  # another game may use it
    first = plain_values(start.config)
    # Each range's ends, by themselves and with all other ranges at their last value.
    lasts = {each.name: each.extremes[-1] for each in space.ranges}
    points = [base | {each.name: value} for base in ({}, lasts) for each in space.ranges for value in each.extremes]
    unmet: list[dict[str, Requirement]] = []
    for point in points:
        training, _ = space.settings(point, first, bench.layers.game)
        with contextlib.suppress(InputError):  # such a trial fails
            unmet.append(
                unmet_requirements(checked_config(LayeredSettings(dict(first)).add(training, {}).training), game)
            )
    searched = {each.place[0] for each in space.given if not each.is_of_game}
    for name in sorted((bench.layers.requested | searched).difference(NON_LEARNING_SETTINGS, ["eval_episodes"])):
        if unmet and all(name in each for each in unmet):
            raise InputError(no_effect_message(name, unmet[0][name]))
