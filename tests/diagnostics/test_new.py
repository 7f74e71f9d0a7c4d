"""`playmill new` writes games that learn as they are."""

import json
import shlex

import pytest

import playmill
from playmill import InputError
from playmill.cli.main import main


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--gymnasium"]])
def test_the_printed_command_trains_the_new_game_and_an_edit_takes_effect(tmp_path, monkeypatch, capsys, flags):
    monkeypatch.chdir(tmp_path)
    assert main(["new", "maze", *flags]) == 0
    program, *arguments = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert program == "playmill"
    assert [path.name for path in tmp_path.iterdir()] == ["maze.py"]

    def train(*more_flags):
        assert main([*arguments, *more_flags, "--final-episodes", "100", "--json"]) == 0
        return json.loads(capsys.readouterr().out)["eval"]

    first = train()
    assert first["success"]["mean"] == 1
    assert first["return"]["low"] > 0

    maze = tmp_path / "maze.py"
    maze.write_text(maze.read_text().replace("+= EXIT_REWARD", "-= EXIT_REWARD"))
    assert train("--total-timesteps", "10000")["return"]["high"] < 0


@pytest.mark.parametrize(
    ("name", "gymnasium", "game"),
    [("my-maze.py", False, "my_maze.py:my_maze"), ("a folder/cave_2", True, "a folder/cave_2.py:Cave2")],
)
def test_names_are_taken_as_people_type_them(tmp_path, monkeypatch, name, gymnasium, game):
    monkeypatch.chdir(tmp_path)
    written = playmill.new(name, gymnasium=gymnasium)
    assert shlex.split(written.command)[2] == written.game == game
    assert playmill.bench(game, seconds=0, workers=0).steps_per_second > 0
    assert json.dumps(written.to_json())


@pytest.mark.parametrize("name", ["", "2048", "class", "a;b", "random", "numpy", "step", "kit", "len", "mine"])
def test_a_name_that_would_break_or_overwrite_something_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("mine")
    with pytest.raises(InputError, match="name"):
        playmill.new(name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
