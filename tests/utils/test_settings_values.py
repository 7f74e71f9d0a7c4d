"""Building a settings dataclass from the plain values of a file or a caller."""

import dataclasses

import pytest

from playmill import InputError
from playmill.training.config import Config
from playmill.utils.settings import build_settings, plain_values


def test_settings_survive_being_stored():
    config = build_settings(
        Config, {"total-timesteps": 1e6, "hidden": [3, 5], "target_kl": "None", "gamma": "1", "activation": "ReLU"}
    )
    assert (config.gamma, config.activation) == (1.0, "relu")
    assert (config.total_timesteps, config.hidden, config.target_kl) == (1_000_000, (3, 5), None)
    assert build_settings(Config, plain_values(config)) == config


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"learning_rat": 1}, "Did you mean 'learning-rate'"),
        ({"num_envs": 1.5}, "num-envs must be a whole number, not 1.5"),
        ({"num_envs": True}, "whole number"),
        ({"gamma": float("nan")}, "gamma must be a number"),
        ({"hidden": "64"}, "a list"),
        ({"activation": "gelu"}, "one of tanh, relu, silu"),
    ],
)
def test_bad_settings_are_named(values, message):
    with pytest.raises(InputError, match=message):
        build_settings(Config, values)


def test_settings_that_a_run_could_not_store_or_fill_are_named():
    with pytest.raises(InputError, match=r"Mine\.sizes is annotated list"):
        build_settings(dataclasses.make_dataclass("Mine", [("sizes", list[int], None)]), {})
    with pytest.raises(InputError, match=r"game\.board-size has no default"):
        build_settings(dataclasses.make_dataclass("Mine", [("board_size", int)]), {}, "game.")
