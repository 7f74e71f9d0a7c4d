"""Every shell command in the README and the docs, and their Python examples."""

import json
from pathlib import Path

import pytest

from support.manual import Manual, commands_in, pages

ROOT = Path(__file__).parents[1]
GUIDE = "docs/guide.md"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture
def manual(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Manual(ROOT, shared)


@pytest.mark.parametrize("page", [page for page in pages(ROOT) if page != GUIDE])
def test_the_commands_run(manual, page):
    manual.save_programs(page)
    for line in dict.fromkeys(commands_in(manual.read(page))):
        manual.run(line)


def test_the_guide_does_what_it_says(manual):
    """Its commands run in full."""
    manual.save_programs(GUIDE)
    printed = {}
    for line in commands_in(manual.read(GUIDE)):
        is_in_block = any(line in block.splitlines() for block in manual.blocks(GUIDE, "sh"))
        printed[" ".join(line.split()[1:3])] = manual.run(line, ["--json"] if is_in_block else None)

    assert float(printed["drift.py"]) < 1
    assert json.loads(printed["eval dock_env.py:Dock@random"])["success"]["high"] < 0.3
    for game in ("dock_env.py:Dock", "dock.py:dock"):
        assert json.loads(printed[f"check {game}"])["findings"] == []
        evaluation = json.loads(printed[f"train {game}"])["eval"]
        assert evaluation["success"]["low"] > 0.9
        assert 0.85 < evaluation["return"]["mean"] < 0.91
    assert printed["sail.py"] == "Docked!\n"
    assert json.loads(printed["eval runs/dock"])["success"]["low"] > 0.9


def test_the_example_game_is_learned(manual):
    result = json.loads(manual.run("playmill train catch.py:catch", ["--total-timesteps=500000", "--json"]))
    assert result["eval"]["success"]["low"] > 0.95


def test_the_example_module_learns(manual):
    line = "playmill train cartpole --architecture net.py:Net"
    result = json.loads(manual.run(line, ["--total-timesteps=30000", "--json"]))
    assert result["learner"] == "torch"
    assert result["eval"]["return"]["low"] > 30


@pytest.mark.parametrize(
    ("page", "words"),
    [("README.md", "Estimate(mean="), ("docs/library.md", "Estimate(mean="), ("docs/other-trainers.md", "(1024, ")],
)
def test_the_python_examples_run(manual, capsys, page, words):
    exec("\n".join(manual.blocks(page)), {})
    assert words in capsys.readouterr().out


def test_commands_are_found_in_blocks_and_in_sentences():
    text = (
        "Run `playmill games`, or `playmill.train`.\n```sh\n# a remark\nmake \\\n  demo\n```\n```text\nmake it\n```\n"
    )
    assert [line.split() for line in commands_in(text)] == [["playmill", "games"], ["make", "demo"]]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cargo build", "does not know how to run"),
        ("playmill juggle cartpole", "does not know how to shorten"),
        ("playmill games | sort", "cannot run"),
        ("playmill train cartpole --gama 1", "no setting --gama"),
        ("playmill audit runs/never-trained", "never-trained"),
        ("make nothing", "nothing"),
    ],
)
def test_a_command_that_is_unknown_or_broken_fails(manual, line, words):
    with pytest.raises(AssertionError, match=words):
        manual.run(line)
