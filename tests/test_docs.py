"""The README and the docs: their commands and Python examples run, and their example games are learned."""

import json
import re
import sys
from pathlib import Path

import pytest

import playmill
from playmill import kit
from playmill.training.config import SETTING_GROUPS
from support.manual import Manual, commands_in, pages

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
TUTORIAL = "docs/tutorial.md"

# Words that a page's Python examples must print.
PRINTED = {
    "README.md": "Estimate(mean=",
    "docs/training.md": "Stopped after",
    "docs/evaluation.md": "Estimate(mean=",
    "docs/python-envs.md": "(1024, ",
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture
def manual(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHON_CPU_COUNT", "1")  # other tests run beside these, and waiting threads waste CPU
    yield Manual(ROOT, shared)
    for path in tmp_path.glob("*.py"):  # another test may save another file of that name
        sys.modules.pop(path.stem, None)


def train(manual, page, line, *flags):
    """Run a training command that a page shows, with only the given flags added, and return its JSON."""
    assert any(command.startswith(line) for command in commands_in(manual.read(page)))
    manual.save_files(page)
    return json.loads(manual.run(line, [*flags, "--json"]))


@pytest.mark.parametrize("page", [page for page in pages(ROOT) if page != TUTORIAL])
def test_the_examples_run(manual, page):
    manual.save_files(page)
    for line in dict.fromkeys(commands_in(manual.read(page))):
        manual.run(line)
    assert PRINTED.get(page, "") in manual.run_python(page)


def test_the_readmes_game_is_learned_with_no_flags(manual):
    evaluation = train(manual, "README.md", "playmill train lander.py:game")["eval"]
    assert evaluation["beats_random"]
    assert evaluation["success"]["low"] > 0.95
    assert evaluation["return"]["low"] > 1.5
    assert evaluation["random"]["success"]["high"] < 0.15


def test_the_tutorial_does_what_it_says(manual):
    """The commands in its shell blocks run in full."""
    manual.save_files(TUTORIAL)
    printed = {}
    for line in commands_in(manual.read(TUTORIAL)):
        is_in_block = any(line in block.splitlines() for block in manual.blocks(TUTORIAL, "sh"))
        printed[" ".join(line.split()[1:3])] = manual.run(line, ["--json"] if is_in_block else None)

    assert json.loads(printed["eval dock_env.py:Dock@random"])["success"]["high"] < 0.3
    for game in ("dock_env.py:Dock", "dock.py:dock"):
        assert json.loads(printed[f"check {game}"])["findings"] == []
        evaluation = json.loads(printed[f"train {game}"])["eval"]
        assert evaluation["success"]["low"] > 0.9
        assert 0.85 < evaluation["return"]["mean"] < 0.91
    assert printed["sail.py"] == "Docked!\n"
    assert json.loads(printed["eval runs/dock"])["success"]["low"] > 0.9


def test_the_example_game_is_learned(manual):
    result = train(manual, "docs/writing-games.md", "playmill train catch.py:catch", "--total-timesteps=200000")
    assert result["eval"]["success"]["low"] > 0.95


def test_the_example_curriculum_is_passed(manual):
    result = train(manual, "docs/exploration.md", "playmill train bridge.py:Bridge --total-timesteps 60000")
    assert result["curriculum"]["passed"] == 3
    assert result["eval"]["success"]["mean"] == 1


def test_the_example_module_learns(manual):
    line = "playmill train cartpole --architecture net.py:Net"
    result = train(manual, "docs/networks.md", line, "--total-timesteps=30000")
    assert result["learner"] == "torch"
    assert result["eval"]["return"]["low"] > 30


def test_the_reference_lists_every_public_name_and_setting(manual):
    listed = set(re.findall(r"^::: (\S+)", manual.read("docs/api.md"), re.MULTILINE))
    public = {f"{module.__name__}.{name}" for module in (playmill, kit) for name in module.__all__}
    settings = {f"{group.__module__}.{group.__name__}" for groups in SETTING_GROUPS.values() for group in groups}
    assert (public | settings) - listed == set()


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
        ('pip install ".[vew]"', "no extra vew"),
        ("make nothing", "nothing"),
    ],
)
def test_a_command_that_is_unknown_or_broken_fails(manual, line, words):
    with pytest.raises(AssertionError, match=words):
        manual.run(line)
