import json
import shlex

import pytest

import playmill
from playmill import InputError
from support import command, command_json


@pytest.mark.parametrize("flags", [[], ["--gymnasium"]])
def test_the_printed_command_trains_the_new_game_and_an_edit_takes_effect(tmp_path, flags):
    printed = command("new", "maze", *flags, cwd=tmp_path).stdout
    program, *arguments = shlex.split(printed.splitlines()[-1])
    assert (program, [path.name for path in tmp_path.iterdir()]) == ("playmill", ["maze.py"])
    first = command_json(*arguments, cwd=tmp_path)["eval"]
    assert first["success"]["mean"] == 1

    source = (tmp_path / "maze.py").read_text()
    (tmp_path / "maze.py").write_text(source.replace("+= PRIZE", "-= PRIZE").replace("PRIZE * esc", "-PRIZE * esc"))
    assert command_json(*arguments, cwd=tmp_path)["eval"]["return"]["high"] < 0 < first["return"]["low"]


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
