"""The digest of a game's source sees every edit to the user's game, and nothing else."""

import dataclasses
import importlib
import sys

import pytest

import playmill
from playmill.envs.sources import find_game
from playmill.runs.checkpoint import encode_checkpoint, read_checkpoint
from playmill.runs.source_digest import BUILT_IN, source_digest
from playmill.runs.syntax_digest import digest_file
from support.editable import SMALL, TILL, write_till

SCRIPT = f"""{TILL}
import playmill
RATE = 0.001
def main():
    playmill.train(Till, learning_rate=RATE)
playmill.train(lambda: Till(bonus=3), learning_rate=RATE, out="first")
if __name__ == "__main__":
    print("starting")
    main()
"""


def digest_of(path):
    return source_digest(find_game(f"{path}:Till"))


def test_comments_line_endings_and_the_path_do_not_count(tmp_path):
    reworded = (
        TILL.replace("Pays for", "Rewards").replace("class Till", "# A remark\n\n\nclass Till").replace("\n", "\r\n")
    )
    assert digest_of(write_till(tmp_path / "a.py")) == digest_of(write_till(tmp_path / "b" / "c.py", reworded))
    assert digest_of(tmp_path / "a.py") != digest_of(write_till(tmp_path / "a.py", TILL.replace("1.0", "2.0")))


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("RATE = 0.001", "RATE = 0.01", False),
        ('out="first"', 'out="second"', False),
        ("starting", "going", False),
        ("PRIZE = 1.0", "PRIZE = 2.0", True),
        ("bonus=3", "bonus=4", True),
        ("import playmill\n", "import playmill\nTill.step = None\n", True),
    ],
)
def test_the_part_of_a_script_that_trains_does_not_count(old, new, counts):
    before, after = (digest_file(text.encode(), "Till")[0] for text in (SCRIPT, SCRIPT.replace(old, new)))
    assert (before != after) == counts


@pytest.mark.parametrize(
    "line",
    [
        "import till_shop.prices",
        "from till_shop import prices",
        "import importlib; importlib.import_module('till_shop.prices')",
        "gymnasium.register('Shop-v0', entry_point='till_shop.prices:Shop')",
    ],
)
def test_the_users_modules_count_however_they_are_reached(tmp_path, monkeypatch, line):
    """The line never runs, like one that runs only once an episode has begun."""
    monkeypatch.syspath_prepend(tmp_path)
    path = write_till(tmp_path / "game.py", f"{TILL}\n    def later(self):\n        {line}\n")
    write_till(tmp_path / "till_shop" / "prices.py", "from .tax import RATE")
    digests = []
    for text in ("RATE = 1", "RATE = 1  # per cent", "RATE = 2"):
        write_till(tmp_path / "till_shop" / "tax.py", text)
        importlib.invalidate_caches()
        digests.append(digest_of(path))
    assert digests[0] == digests[1] != digests[2]


def test_an_edit_counts_only_once_it_is_what_runs(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    write_till(tmp_path / "till_module.py")
    module = importlib.import_module("till_module")
    monkeypatch.setitem(sys.modules, "till_module", module)
    before = source_digest(find_game(module.Till))
    assert before == digest_of(write_till(tmp_path / "copy.py"))
    write_till(tmp_path / "till_module.py", TILL.replace("1.0", "20.0"))
    assert source_digest(find_game(module.Till)) == before != source_digest(find_game(importlib.reload(module).Till))


def test_code_without_a_file_counts_by_its_bytecode():
    digests = []
    for text in (TILL, f"# A remark\n{TILL}", TILL.replace("1.0", "2.0"), TILL.replace("action == 1", "action == 0")):
        cell = {"__name__": "notebook"}
        exec(text, cell)
        digests.append(source_digest(find_game(cell["Till"])))
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


def test_each_gymnasium_env_has_a_digest_of_its_own():
    names = ["gym:CartPole-v0", "gym:CartPole-v1", "gym:FrozenLake-v1"]
    assert len({source_digest(find_game(name)) for name in names}) == len(names)


def test_a_built_in_game_has_no_digest_but_a_users_variant_of_it_has(tmp_path):
    source = find_game("cartpole")
    assert source_digest(source) == source_digest(find_game(source.maker)) == BUILT_IN

    variant = f"from {source.maker.__module__} import cartpole\ndef Till():\n    return cartpole(100)\n"
    short = digest_of(write_till(tmp_path / "short.py", variant))
    long = digest_of(write_till(tmp_path / "long.py", variant.replace("100", "200")))
    assert len({short, long, BUILT_IN}) == 3


def test_a_run_of_a_built_in_game_outlives_a_rewrite_of_its_source(tmp_path, caplog):
    run = playmill.train("cartpole", out=tmp_path, **SMALL).run
    latest = run / "checkpoints" / "latest.safetensors"
    checkpoint = read_checkpoint(latest)
    checkpoint.game = dataclasses.replace(checkpoint.game, source_sha256="0" * 64)
    latest.write_bytes(encode_checkpoint(checkpoint))
    playmill.evaluate(run, episodes=4)
    playmill.resume(run, total_timesteps=2 * SMALL["total_timesteps"], quiet=True)
    assert "changed" not in caplog.text


def test_eval_and_resume_say_that_the_source_has_changed(tmp_path, caplog):
    run = playmill.train(f"{write_till(tmp_path / 'game.py')}:Till", out=tmp_path / "run", **SMALL).run
    playmill.evaluate(run, on=f"{write_till(tmp_path / 'moved.py')}:Till", episodes=4)
    assert "source has changed" not in caplog.text
    edited = f"{write_till(tmp_path / 'game.py', TILL.replace('1.0', '2.0'))}:Till"
    playmill.evaluate(run, on=edited, episodes=4)
    assert caplog.text.count("source has changed") == 1
    playmill.resume(run, on=edited, total_timesteps=2 * SMALL["total_timesteps"], quiet=True)
    assert caplog.text.count("source has changed") == 2
