"""Checks that refuse a sweep before it starts, where its trials would fail or would all be the same."""

import contextlib
from collections.abc import Mapping
from typing import Any

from playmill.agents.baselines import RandomAgent
from playmill.errors import InputError
from playmill.evaluation.evaluate import evaluate_agent
from playmill.experiments.metric import metric_mean
from playmill.experiments.sweep.search_space import SearchSpace, TrialSettings
from playmill.experiments.sweep.trials import TrialRunner
from playmill.training.config import NON_LEARNING_SETTINGS, Config, checked_config
from playmill.training.effects import Requirement, no_effect_message, unmet_requirements
from playmill.training.launch import RunPlan
from playmill.training.load_config import LayeredSettings
from playmill.utils.seeding import Purpose
from playmill.utils.settings import plain_values

_BATCH_SHAPE = ("num-minibatches", "num-steps", "num-envs")  # whether one is valid depends on the others


def check_range_values(runner: TrialRunner, space: SearchSpace, start: RunPlan) -> None:
    """Raise `InputError` if a choice, or an end of an interval, is invalid for a training setting.

    A value that fails only in combination with others is left to the trials.
    """
    start_settings = TrialSettings(plain_values(start.config), runner.layers.game)
    for search_range in space.ranges:
        if search_range.is_game_setting or search_range.name in _BATCH_SHAPE:
            continue
        for value in search_range.extremes:
            overrides = space.to_overrides({search_range.name: value}, start_settings)
            # `runner.plan` is slow, so it is called only where the quick check fails or cannot judge. Only the plan
            # knows the game's reward channels, and drops a preset's values that conflict with the override.
            if search_range.field == "reward_weights" or not _is_valid(start_settings.training, overrides.training):
                runner.plan(overrides)


def check_metric_exists(name: str, start: RunPlan) -> None:
    """Raise `InputError` if a compiled game has no such metric. A Python env reports metrics only as episodes end."""
    game = start.loaded.spec
    if game.declares_metrics:
        evaluation = evaluate_agent(game, RandomAgent(), episodes=2, seed=0, purpose=Purpose.CALIBRATION, max_steps=2)
        metric_mean(evaluation, name)


def check_settings_have_effect(runner: TrialRunner, space: SearchSpace, start: RunPlan) -> None:
    """Raise `InputError` if a setting that the user gave or searches has no effect anywhere in the search space."""
    # If game settings are searched, a training setting with no effect in the starting game may have one in a trial.
    game = None if any(each.is_game_setting for each in space.ranges) else start.loaded.spec
    start_settings = TrialSettings(plain_values(start.config), runner.layers.game)

    # Try each range's extremes twice: alone, and with all other ranges at their last value.
    last_values = {each.name: each.extremes[-1] for each in space.ranges}
    all_params = []
    for others in ({}, last_values):
        for search_range in space.ranges:
            all_params += [others | {search_range.name: value} for value in search_range.extremes]

    unmet_by_params: list[dict[str, Requirement]] = []
    for params in all_params:
        overrides = space.to_overrides(params, start_settings)
        with contextlib.suppress(InputError):  # such a trial would fail, which says nothing about effects
            unmet_by_params.append(unmet_requirements(_config_with(start_settings.training, overrides.training), game))
    if not unmet_by_params:
        return

    searched = {each.field for each in space.user_ranges if not each.is_game_setting}
    used_by_sweep = {*NON_LEARNING_SETTINGS, "eval_episodes"}
    for name in sorted((runner.layers.requested | searched) - used_by_sweep):
        if all(name in unmet for unmet in unmet_by_params):
            raise InputError(no_effect_message(name, unmet_by_params[0][name]))


def _config_with(start: Mapping[str, Any], overrides: Mapping[str, Any]) -> Config:
    """Return the starting settings with overrides, checked as far as that is possible without building the game."""
    return checked_config(LayeredSettings(dict(start)).add(overrides, {}).training)


def _is_valid(start: Mapping[str, Any], overrides: Mapping[str, Any]) -> bool:
    try:
        _config_with(start, overrides)
    except InputError:
        return False
    return True
