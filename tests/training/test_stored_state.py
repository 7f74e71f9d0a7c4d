"""Anybody may have written a checkpoint, so what it stores is checked before compiled code meets it."""

import copy
from dataclasses import replace
from typing import Annotated

import numpy as np
import pytest

from playmill import GameError, InputError, kit
from playmill.envs.sources import find_game
from playmill.kit.record_types import dtype_of
from playmill.runs.stored_game import StoredGame
from playmill.training.trainer_state import FolderState, capture, restore
from support import trainer_for

STONES = 20


class Crossing(kit.Record):
    stone: kit.i32
    visits: Annotated[kit.Array[kit.i32], STONES]
    beyond: Annotated[kit.Array[kit.i32], 4]
    case: kit.i32
    stage: kit.i32


@kit.rule
def reset(state, tables):
    pass


@kit.rule
def step(state, tables, action, reward):
    state.visits[state.stone] += 1
    state.stone += 1 + action.leap
    reward.score += action.leap
    return kit.SUCCESS if state.stone >= STONES else kit.ONGOING


@kit.rule
def observe(state, tables, out):
    out.stone[0] = state.stone % STONES


CROSSING = kit.Game(
    state=Crossing,
    observation={"stone": kit.Ids(1, STONES)},
    action={"leap": kit.Choice(2)},
    reset=reset,
    step=step,
    observe=observe,
    max_steps=50,
    cases=3,
    stages=[kit.Stage("near"), kit.Stage("far")],
    check_indices=False,
)


@pytest.fixture(autouse=True)
def honour_check_indices(monkeypatch):
    """Let a game opt out of index checks, which the test suite otherwise forces on."""
    monkeypatch.delenv("PLAYMILL_CHECK_INDICES")


def trainer(game=CROSSING):
    return trainer_for(game, focus=0.25)


def stored_after_one_iteration():
    """Return a trainer, and a checkpoint of it in the middle of the first episodes."""
    original = trainer()
    original.iterate()
    checkpoint = capture(original, StoredGame.of(find_game(CROSSING).build({})), FolderState())
    return original, replace(checkpoint, training_tensors=copy.deepcopy(checkpoint.training_tensors))


@pytest.mark.parametrize("check_indices", [True, False])
def test_a_stored_index_out_of_range_is_an_error_even_in_a_game_that_opts_out(check_indices):
    _, checkpoint = stored_after_one_iteration()
    offset = dtype_of(Crossing).fields["stone"][1]
    checkpoint.training_tensors["games/states"][5, offset] = STONES
    resumed = trainer(replace(CROSSING, check_indices=check_indices))
    restore(resumed, checkpoint)
    with pytest.raises(GameError, match=r"(?s)Env 5, .*IndexError.*checkpoint may be damaged"):
        resumed.iterate()


def test_index_checks_last_only_for_the_stored_episodes_and_change_no_result():
    original, checkpoint = stored_after_one_iteration()
    resumed = type(original)(original.spec, original.config, copy.deepcopy(checkpoint.model))
    restore(resumed, checkpoint)
    assert resumed.envs.vec_buffers.buffers.step != original.envs.vec_buffers.buffers.step
    for each in (original, resumed, original, resumed):
        each.iterate()
    assert resumed.envs.vec_buffers.buffers.step == original.envs.vec_buffers.buffers.step
    assert resumed.current_model().digest() == original.current_model().digest()


class LongerCrossing(kit.Record):
    wet: bool
    stage: kit.i32
    case: kit.i32
    visits: Annotated[kit.Array[kit.i64], 2 * STONES]
    stone: kit.i64


@pytest.mark.parametrize("earlier_states", [[Crossing], []])
def test_unfinished_episodes_survive_a_new_state_record_that_names_the_earlier_one(earlier_states, caplog):
    original, checkpoint = stored_after_one_iteration()
    resumed = trainer(replace(CROSSING, state=LongerCrossing, earlier_states=earlier_states))
    restore(resumed, checkpoint)
    old, new = original.envs.states, resumed.envs.states
    is_kept = np.array_equal(new["stone"], old["stone"]) and np.array_equal(new["visits"][:, :STONES], old["visits"])
    assert (is_kept, caplog.text == "") == (bool(earlier_states), bool(earlier_states))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("games/lengths", lambda array: array - 100),
        ("games/lengths", lambda array: array + 100),
        ("games/observations", lambda array: array + STONES),
        ("games/earned", lambda array: array * np.nan),
        ("games/seeders", lambda array: array[:1]),
        ("games/states", lambda array: np.tile(array, 50)),
        ("games/states", lambda array: array.astype(np.float32)),
        ("cases_in_play", lambda array: array + 9),
        ("case_record", lambda array: array - 9),
        ("curriculum/stages", lambda array: array + 9),
        ("running_returns", lambda array: array + np.inf),
        ("adam_means/", lambda array: array.ravel()[:1]),
        ("adam_squares/", lambda array: array - 9),
    ],
)
def test_a_stored_array_that_cannot_be_right_is_refused(name, damage):
    _, checkpoint = stored_after_one_iteration()
    tensors = checkpoint.training_tensors
    key = max((key for key in tensors if key.startswith(name)), key=lambda key: tensors[key].size)
    tensors[key] = damage(tensors[key])
    with pytest.raises(InputError, match="damaged"):
        restore(trainer(), checkpoint)


def test_the_episodes_of_another_game_start_afresh(caplog):
    _, checkpoint = stored_after_one_iteration()
    resumed = trainer()
    restore(resumed, checkpoint, same_game=False)
    assert resumed.iterations == 1
    assert not resumed.envs.states.stone.any()
    assert "start afresh" in caplog.text
