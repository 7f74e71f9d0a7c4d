import json
import time

import pytest

import playmill
import zoo
from playmill.diagnostics.check import pace
from playmill.diagnostics.check.survey import Survey
from support import command
from support.games import faulty
from support.mazes import PAYING, edited_maze

PICK = "self.np_random.integers(len(free))"
RESULT = 'return self.cell, reward, escaped, self.steps >= self.max_steps, {"is_success": escaped}'


def complaints(game, **options):
    """With no time to spare, as on the busiest machine."""
    findings = playmill.check(game, seconds=0, **options).findings
    return "\n".join(f"{each.severity}: {each.message}" for each in findings if each.severity != "note")


@pytest.mark.parametrize("game", [zoo.Walk, zoo.walks, zoo.Leavers, zoo.Masked, zoo.Bright, "gym:LunarLander-v3"])
def test_a_sound_env_passes(game):
    checkup = playmill.check(game, seconds=0)
    assert checkup.passed
    assert checkup.steps_per_second > 0 < checkup.steps


@pytest.mark.parametrize("gymnasium", [False, True])
def test_a_new_game_gives_no_cause_for_complaint(tmp_path, gymnasium):
    assert complaints(edited_maze(tmp_path, gymnasium=gymnasium)[0]) == ""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "spaces.Discrete(len(self.cells))",
            "spaces.Box(0, 40, ())",
            "outside its declared space: a number from 0 to 40",
        ),
        ("spaces.Discrete(len(self.cells))", "spaces.Discrete(20, start=5)", "its space runs from 5 to 24"),
        (
            "return self.cell, reward",
            "return self.cell + 0.5, reward",
            ".5, outside its declared space: a whole number",
        ),
        ("return self.cell, reward", "return np.nan if escaped else self.cell, reward", "episode, observation is nan"),
        ("PRIZE * escaped", "(np.nan if escaped else 0)", "the reward is nan"),
        ('!= "#" for move', '== "E" for move', "the mask of action is empty"),
        (PICK, "np.random.default_rng().integers(len(free))", "error: Its randomness ignores the seed"),
        (PICK, "np.random.seed(seed) or np.random.randint(9) if seed else np.random.randint(9)", "copies share"),
        (PICK, "(self.steps if hasattr(self, 'steps') else 0) % 9", "leaves something of the last episode behind"),
        (RESULT, "return self.cell, reward, False, False, {}", "warning: No episode ended"),
        ("PRIZE * escaped - STEP_COST", "0.0", "warning: The reward is constant: every step pays 0"),
        ("self.steps += 1", "self.steps += [][0]", "IndexError: list index out of range"),
    ],
)
def test_an_envs_faults_are_put_in_words(tmp_path, old, new, words):
    assert words in complaints(edited_maze(tmp_path, old, new, gymnasium=True)[0])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("kit.below(state.rng, rows)", "np.random.randint(rows)", "error: Its randomness ignores the seed"),
        (
            "    if level.exits[state.row, state.column]:\n",
            "    reward.score = 0\n    if False:\n",
            "reward is constant",
        ),
        ("kit.Ids(1, cells.size)", "kit.Grid(1, 1, 1, high=9)", "outside its declared space: a number from 0 to 9"),
        ("    return kit.ONGOING\n", "", "`step` returned None"),
    ],
)
def test_a_compiled_games_faults_are_put_in_words(tmp_path, old, new, words):
    assert words in complaints(edited_maze(tmp_path, old, new)[0])


@pytest.mark.parametrize("fault", ["observation", "reward", "mask", "script", "raises"])
def test_what_stops_training_stops_the_check(fault):
    assert complaints(faulty, game_settings={"fault": fault}).startswith("error: ")


def test_an_index_out_of_range_is_traced_to_its_line_in_a_game_that_opts_out_of_checks(tmp_path, monkeypatch):
    deeper = "@kit.rule\ndef deep(state, level):\n    return level.walls[state.row + 2 * (state.column == 7), 0]\n"
    deeper += "@kit.rule\ndef peek(state, level):\n    return deep(state, level)\n"
    game, _ = edited_maze(tmp_path, PAYING, "    reward.score -= peek(state, level)\n", deeper)
    maze = tmp_path / "maze.py"
    maze.write_text(maze.read_text().replace("max_steps=100,", "max_steps=100, check_indices=False,"))
    monkeypatch.delenv("PLAYMILL_CHECK_INDICES")
    report = complaints(game)  # this compiles it without checks first
    assert "the `step` rule raised IndexError" in report
    assert f'maze.py", line {(tmp_path / "maze.py").read_text().count(chr(10)) - 3}, in deep' in report
    assert "playmill" not in report.replace(str(tmp_path), "")


def test_a_rule_that_never_returns_is_reported_with_status_1(tmp_path):
    game, _ = edited_maze(tmp_path, PAYING, "    while kit.random(state.rng) < 2:\n        reward.score += 1\n")
    done = command("check", game, "--seconds", 0.1, "--env-timeout", 1, "--json")
    assert done.returncode == 1
    assert [finding["kind"] for finding in json.loads(done.stdout)["findings"]] == ["hang"]


def test_a_slow_env_is_checked_in_part_and_the_user_is_told(monkeypatch):
    def kinds():
        return [each.kind for each in playmill.check(zoo.Walk, seconds=0).findings]

    assert "slow" not in kinds()
    monkeypatch.setattr(pace, "_PATIENCE", 0)
    assert "slow" in kinds()


def test_slow_rules_that_keep_stepping_are_no_hang(monkeypatch):
    play, repeat = Survey.play, 4

    def dawdle(rounds):
        for number in rounds:
            time.sleep(1 if number < repeat else 0)
            yield number

    monkeypatch.setattr(Survey, "play", lambda survey, rounds: play(survey, dawdle(rounds)))
    assert playmill.check("cartpole", seconds=0, env_timeout=repeat - 0.5).passed


def test_the_command_speaks_plainly():
    done = command("check", "gym:CartPole-v1", "--seconds", 0.2)
    assert done.returncode == 0
    for words in (
        "steps/s on one core",
        "every step pays 1. So an agent will learn only to last long",
        "nothing wrong",
    ):
        assert words in done.stdout
