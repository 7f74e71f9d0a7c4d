"""Connect Four's rules, against OpenSpiel's and against plain loops, and its commands."""

import csv
import io
import itertools
import json
import sys

import numpy as np
import pyspiel
import pytest

import playmill
from playmill import kit
from playmill.cli.main import main
from playmill.games.connect4.observation import DISCS, FOURS, NEAR_ROWS, PLAYABLE, THREES
from support import build, started

STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))
LINES = [
    tuple(zip(*[(row + place * up, column + place * right) for place in range(4)], strict=True))
    for row, column, (up, right) in itertools.product(range(6), range(7), STEPS)
    if row + 3 * up < 6 and 0 <= column + 3 * right < 7
]


def test_the_rules_are_openspiels():
    envs = started(build("connect4"), 50)
    game = pyspiel.load_game("connect_four")
    states = [game.new_initial_state() for _ in range(50)]
    outcomes = set()
    for index in range(250):
        envs.sample_actions() if index % 42 < 5 else envs.scripted_actions()
        for state, seat, mask, (column,) in zip(states, envs.seats, envs.masks, envs.actions, strict=True):
            assert (state.current_player(), state.legal_actions()) == (seat, np.flatnonzero(mask).tolist())
            state.apply_action(column)
        envs.step()
        assert envs.terminated.tolist() == [state.is_terminal() for state in states]
        assert envs.rewards.tolist() == [state.returns()[0] for state in states]
        outcomes |= set(envs.rewards[envs.dones])
        states = [game.new_initial_state() if state.is_terminal() else state for state in states]
    assert outcomes == {-1, 0, 1}


def test_the_observation_marks_the_free_cells_of_lines_with_two_and_three_discs():
    envs = started(build("connect4"), 60)
    envs.play_randomly(55)
    for row in envs.observations:
        fields = envs.spec.observation_layout.split(row)
        board = fields["board"]
        free = 1 - board[DISCS] - board[DISCS + 1]
        expected = np.zeros((DISCS, 6 + NEAR_ROWS, 7))
        for side, line in itertools.product(range(2), LINES):
            for channel, count in ((FOURS, 3), (THREES, 2)):
                if board[DISCS + side][line].sum() == count and free[line].sum() == 4 - count:
                    expected[channel + side][line] += free[line]
        assert np.array_equal(board[:DISCS], expected[:, :6] > 0)
        for column, height in enumerate(6 - free.sum(axis=0).astype(int)):
            assert np.array_equal(fields["next_cells"][:, :, column], expected[:, height:, column][:, :NEAR_ROWS] > 0)
            assert board[PLAYABLE, :, column].tolist() == [row == height for row in range(6)]


def advise(tmp_path, capsys, text, *flags):
    (tmp_path / "positions.txt").write_text(text)
    status = main(["connect4", "advise", str(tmp_path / "positions.txt"), "--json", *flags])
    printed = capsys.readouterr()
    return [json.loads(line)["column"] for line in printed.out.splitlines()] if status == 0 else printed.err


@pytest.mark.parametrize("flag", ["--search", "--no-search"])
def test_advise_opens_in_the_middle_and_wins_and_blocks(tmp_path, capsys, flag):
    assert advise(tmp_path, capsys, "Start\n 121212 \n\n7, 1, 7, 1, 7\n", flag) == [4, 1, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("44\n48\n", "Line 2 of"),
        ("4453 2", "not a list of columns"),
        ("1111111", "move 7 is in column 1, which is full"),
        ("1212121", "over after move 7"),
        ("\n", "holds no position"),
    ],
)
def test_advise_names_a_line_that_is_no_position(tmp_path, capsys, text, message):
    assert message in advise(tmp_path, capsys, text)


def test_the_shipped_policy_makes_few_mistakes_in_solved_positions(tmp_path, capsys, oracles):
    with (oracles / "connect4/positions.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    columns = advise(tmp_path, capsys, "\n".join(row["moves"] for row in rows), "--no-search")
    values = np.array([["-LDW".index(outcome) for outcome in row["outcomes"]] for row in rows])
    assert (values[np.arange(len(rows)), np.array(columns) - 1] < values.max(axis=1)).mean() <= 0.072


def test_a_position_is_a_copy():
    env = kit.SingleEnv(build("connect4"), ["reset", "step"])
    env.reset()
    env.step(3)
    position = env.position()
    env.step(3)
    assert (position.state["discs"].tolist(), position.steps) == ([1 << 21, 0], 1)


def test_a_person_who_fills_column_after_column_loses(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{column}\n" * 3 for column in range(1, 8))))
    summary = playmill.play("connect4", search_steps=50)
    assert summary["losses"] == summary["games"] > 0
    assert "1 2 3 4 5 6 7   You are O." in capsys.readouterr().err
