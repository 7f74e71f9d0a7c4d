"""Text, numbers, settings and game declarations, as people get them right and wrong."""

import dataclasses
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill import InputError, kit
from playmill.training.config import Config
from playmill.utils.files import parse_json, read_text
from playmill.utils.numbers import NumberError, read_numbers
from playmill.utils.settings import build_settings, plain_values
from support import probe


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, ending, pack):
    (tmp_path / "file").write_bytes(pack(f"café{ending}two{ending}".encode(encoding)))
    assert read_text(tmp_path / "file", "list", 1) == "café\ntwo\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"0" * 2**24), "larger than the limit of 1 MB"),
        (gzip.compress(b"some text")[:-6], "Cannot read"),
        (b"PK\x03\x04\x00\x00", "not a text file"),
    ],
    ids=["huge", "cut", "binary"],
)
def test_unreadable_files_are_refused(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / "file", "list", 1)


def test_deep_json_is_refused():
    with pytest.raises(InputError, match="nested too deeply"):
        parse_json("[" * 100_000, "goal")


@given(st.lists(st.integers(0, 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_read_the_same_in_any_locale(cents, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    assert read_numbers(cells, point_is_decimal=False) == [value / 100 for value in cents]


def test_a_column_settles_its_ambiguous_cells_or_says_so():
    assert read_numbers(["1,672", "0.5"], point_is_decimal=False) == [1672, 0.5]
    assert read_numbers(["1,672", "0,5"], point_is_decimal=True) == [1.672, 0.5]
    assert read_numbers(["1.672", "3"], point_is_decimal=True) == [1.672, 3]
    for cells in (["3", "1.672"], ["3", "1,672"], ["0.5", "1.672", "0,5"]):
        with pytest.raises(NumberError, match=r"could mean 1\.672 or 1672") as error:
            read_numbers(cells, point_is_decimal=False)
        assert error.value.index == 1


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
    ],
)
def test_a_badly_declared_game_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        dataclasses.replace(probe("bandit"), **change)
