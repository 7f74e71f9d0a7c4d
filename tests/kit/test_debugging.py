"""The messages for rules that do not compile, and running rules as plain Python."""

from typing import Annotated

import numpy as np
import pytest
from numpy.typing import NDArray

from playmill import GameError, InputError, kit
from support import build, command, started
from support.games import everything
from support.mazes import PAYING, edited_maze


def test_a_mistyped_name_gets_a_short_message_with_a_suggestion(tmp_path):
    game, number = edited_maze(tmp_path, PAYING, "    reward.score -= STEP_CST\n")
    with pytest.raises(InputError) as raised:
        started(build(game))
    assert str(raised.value).splitlines() == [
        "The game's `step` rule cannot be compiled.",
        f'  File "{tmp_path / "maze.py"}", line {number}',
        "    reward.score -= STEP_CST",
        "`STEP_CST` is not defined.",
        "Hint: Did you mean 'STEP_COST'?",
    ]


@pytest.mark.parametrize(
    ("line", "extra", "words"),
    [
        ("reward.score -= helper()", "def helper():\n    return 1\n", "`helper` is not marked as a rule"),
        ("reward.score -= state.rwo", "", "Did you mean 'row'"),
        ("reward.scor = 1", "", "Did you mean 'score'"),
        ("reward += 1", "", "as in `reward.score += 1`"),
        ("reward.score -= level.wals[0, 0]", "", "Did you mean 'walls'"),
        ("reward.score -= len([state.row] * state.row)", "", "allocates nothing"),
        ("reward.score -= np.zeros(3)[0]", "", "allocates nothing"),
        ("reward.score -= COSTS[state.row]", "COSTS = {1: 2}\n", "`COSTS` is a dict"),
        ("reward.score -= COSTS[state.row]", "COSTS = [1, 2]\n", "`COSTS` is a list"),
        ("reward.score -= level.walls[state.row / 2, 0]", "", "Use //"),
        ("level.walls[0, 0] = True", "", "read-only"),
        ("reward.score -= time.time()", "import time\n", "cannot use `time.time`"),
        ("import os", "", "import at the top"),
        ("state.row = 'a'", "", "Numba says: Cannot cast"),
    ],
)
@pytest.mark.slow
def test_a_rule_that_does_not_compile_gets_its_line_and_a_hint(tmp_path, line, extra, words):
    game, number = edited_maze(tmp_path, PAYING, f"    {line}\n", extra)
    with pytest.raises(InputError) as raised:
        started(build(game))
    lines = str(raised.value).splitlines()
    assert lines[:3] == [
        "The game's `step` rule cannot be compiled.",
        f'  File "{tmp_path / "maze.py"}", line {number}',
        f"    {line}",
    ]
    assert len(lines) == 5
    assert words in " ".join(lines[3:])


@pytest.mark.parametrize(
    ("old", "new", "extra", "words"),
    [
        (
            PAYING,
            "    deep(state)\n",
            "@kit.rule\ndef deep(state):\n    return state.nope\n",
            "    return state.nope\n",
        ),
        (PAYING, "    if (row := abs(state.row)) > 1:\n        reward.score -= row\n", "", "cannot compile `:=`"),
        (PAYING, "    deep(2)\n", "@kit.rule\ndef deep(n):\n    return n and deep(n - 1)\n", "calls itself"),
        ("@kit.rule\ndef step", "def step", "", "def step(state: State, level: Level"),
        ("def step(state: State, level: Level, ", "def step(state, ", "", "step(state, tables, action, reward)"),
        ("out.cell[0] =", "out.cell =", "", "out.cell[0] = ..."),
        ("out.cell[0] =", "out.cel[0] =", "", "Did you mean 'cell'"),
    ],
)
@pytest.mark.slow
def test_other_mistakes_are_found_where_they_are(tmp_path, old, new, extra, words):
    with pytest.raises(InputError) as raised:
        started(build(edited_maze(tmp_path, old, new, extra)[0]))
    assert words in str(raised.value)


@pytest.mark.slow
def test_the_command_prints_only_that(tmp_path):
    done = command("train", edited_maze(tmp_path, PAYING, "    state.rwo = 1\n")[0], cwd=tmp_path)
    assert done.returncode == 2
    assert len(done.stderr.splitlines()) <= 6


@pytest.mark.parametrize(
    ("gymnasium", "old", "asked"),
    [(False, PAYING, "state.row + state.column"), (True, "        self.steps += 1\n", "self.cell")],
)
@pytest.mark.slow
def test_pdb_stops_in_a_rule(tmp_path, gymnasium, old, asked):
    indent = old[: -len(old.lstrip())]
    game, _ = edited_maze(tmp_path, old, f"{indent}breakpoint()\n{old}", gymnasium=gymnasium)
    workers = ["--workers", 2] if gymnasium else []
    done = command("train", game, "--debug", *workers, cwd=tmp_path, input=f"p 'answer', 0 < {asked}\nq\n")
    assert "('answer', True)" in done.stderr
    assert done.returncode == 130
    assert "Traceback" not in done.stderr


def test_an_error_in_plain_python_keeps_its_traceback(tmp_path):
    game, number = edited_maze(tmp_path, PAYING, "    reward.score -= [1, 2][state.row + 9]\n")
    with pytest.raises(GameError, match=f'(?s)Env 0, at step 0.*maze.py", line {number}.*IndexError'):
        started(build(game), mode="plain").play_randomly(1)


class Card(kit.Record):
    size: kit.i8  # a name that NumPy's own records have already


class Hand(kit.Record):
    cards: Annotated[kit.Array[Card], 4]
    keys: Annotated[kit.Array[kit.i8], 4]
    flags: Card
    rng: kit.Rng


class Rules(kit.Tables):
    large: NDArray[np.int8]
    cards: kit.Array[Card]


@kit.rule
def deal(state, tables):
    for index in range(4):
        state.cards[index].size = kit.below(state.rng, 100)


@kit.rule
def play(state, tables, action, reward):
    kit.shuffle(state.rng, state.cards, 4)
    for index, card in enumerate(state.cards):
        state.keys[index] = card.size + tables.large[0]  # this wraps around when it is stored
        reward.score += card.size * tables.large[0] + tables.cards[1].size  # and this does not
    kit.sort(state.cards, state.keys, 4)
    kit.copy(state.flags, state.cards[0])
    kit.remove(state.cards, action.move, 4)
    state.cards[3].size = state.flags.size + 100
    reward.score += state.keys.sum()
    return kit.ONGOING


@kit.rule
def show(state, tables, out):
    out.first[:] = state.flags.size


def narrow_numbers():
    cards = kit.records(Card, 2)
    cards[1]["size"] = 7
    tables, rules = Rules(large=np.int8([120]), cards=cards), {"reset": deal, "step": play, "observe": show}
    return kit.Game(
        state=Hand, tables=tables, observation={"first": kit.Vector(2)}, action={"move": kit.Choice(4)}, **rules
    )


@pytest.mark.parametrize("game", [narrow_numbers, everything])
def test_plain_python_computes_as_compiled_code_does(game):
    compiled, plain = started(game(), 70), started(game(), 70, threads=2, mode="plain")
    for envs in (compiled, plain):
        envs.play_randomly(9)
    assert np.array_equal(plain.state_arrays()["states"], compiled.state_arrays()["states"])
    np.testing.assert_allclose(plain.state_arrays()["earned"], compiled.state_arrays()["earned"], rtol=1e-6)
    np.testing.assert_allclose(plain.observations, compiled.observations, rtol=1e-6)
