"""The command line: JSON keys, layering, exit statuses and the dashboard."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import playmill
from playmill.cli.main import main
from support import PLAYMILL, command, command_json, games, planted
from support.rings import item, price_everything

QUICK = ["--total-timesteps", "20000", "--final-episodes", "100"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return run


def test_train_eval_and_resume_print_the_documented_keys(tmp_path):
    steps = ["--total-timesteps", 600_000, "--final-episodes", 100]  # a policy that finishes is quick to evaluate
    trained = command_json("train", "poe2", "--out", tmp_path, "--game.goal", "life", *steps)
    assert trained.keys() >= {"run", "steps", "seconds", "steps_per_second", "learner", "weights_sha256", "eval"}
    assert (trained["run"], trained["learner"]) == (str(tmp_path), "fused")
    assert trained["steps_per_second"] == pytest.approx(trained["steps"] / trained["seconds"])

    evaluated = command_json("eval", tmp_path, "--episodes", 100, "--num-envs", 7)
    assert evaluated == trained["eval"]
    assert (evaluated["episodes"], evaluated["mode"]) == (100, "greedy")
    for estimate in (evaluated["return"], evaluated["length"], evaluated["success"], evaluated["metrics"]["cost"]):
        assert estimate["low"] <= estimate["mean"] <= estimate["high"]
    assert command_json("resume", tmp_path) == trained


def test_results_are_shown_with_intervals_and_what_was_used(run):
    status, printed, _ = run("eval", "poe2@scripted", "--episodes", 20_000)
    assert status == 0
    assert re.search(r"cost +1\d\d\.\d \(1\d\d\.\d to 1\d\d\.\d\)", printed)
    assert re.search(r"\d\.\d\d +Essence of the Body", printed)
    assert "Capped episodes count only as far" in run("eval", "poe2@scripted", "--max-steps", 3)[1]


def test_an_audit_that_finds_a_hack_exits_with_1(run):
    audit = ["audit", f"{planted.__file__}:Corridor@random", "--gamma", 0.99, "--workers", 0, "--json"]
    status, printed, _ = run(*audit)
    assert (status, json.loads(printed)["findings"][0]["severity"]) == (1, "hack")
    assert run(*audit, "--game.back", 1.5)[0] == 0


def test_games_bench_and_odds(run, tmp_path):
    assert [json.loads(line)["name"] for line in run("games", "--json")[1].splitlines()] == [
        "asteroids",
        "balatro",
        "cartpole",
        "npp",
        "poe2",
        "probes",
    ]
    speed = json.loads(run("bench", "--json", "--threads", 1, "cartpole", "--num-envs=70", "--seconds", 0.01)[1])
    assert (speed["steps_per_second"] > 0, speed["threads"], speed["num_envs"]) == (True, 1, 70)

    ring = json.dumps(item("rare", "Strength 1", "IncreasedLife 1"))
    (tmp_path / "ring.json").write_text(ring)
    use = ["--use", "orb of annulment", "Omen of Dextral Annulment", "--goal", "life"]
    assert command_json("poe2", "odds", "-", *use, input=ring)["probability"] == 1
    assert "50.0000% (1 in 2.0)" in run("poe2", "odds", "ring.json", "--use", "Orb of Annulment", "--goal", "life")[1]
    assert json.loads(run("poe2", "odds", "ring.json", *use[:2], "--use", *use[2:], "--json")[1])["probability"] == 1


def test_flags_beat_the_config_file_which_beats_the_preset(run, tmp_path):
    (tmp_path / "configs").mkdir()
    price_everything(tmp_path / "configs")
    (tmp_path / "configs" / "mine.toml").write_text(
        'seed = 5\nvf_coef = 0.9\nnorm-adv = true\n[game]\ngoal = "life"\nprices = "everything.csv"\nbase-price = 3'
    )
    flags = ["--seed", 6, "--no-norm-adv", "--hidden", 9, 7, "--game.base-price", "none", "--exp-name", "../trial"]
    assert run("train", "poe2", "--config", "configs/mine.toml", *flags, *QUICK)[0] == 0
    (folder,) = tmp_path.glob("runs/trial-*")
    described = json.loads((folder / "run.json").read_text())
    expected = {"seed": 6, "vf_coef": 0.9, "norm_adv": False, "hidden": [9, 7], "gamma": 1.0, "clip_coef": 0.2}
    assert {name: described["settings"][name] for name in expected} == expected
    assert (described["game"]["settings"]["base_price"], list(described["game"]["files"])) == (None, ["prices"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("trian", "Did you mean 'train'"),
        ("train", "GAME is missing"),
        ("train poe", "Did you mean 'poe2'"),
        ("train poe2 extra", "Unexpected argument 'extra'"),
        ("train nowhere.py:Game", "no file"),
        ("train nowhere:Game", "no module 'nowhere'"),
        ("train os:sep", "is not a kit.Game"),
        ("train poe2 --learning-rat 1", "Did you mean '--learning-rate'"),
        ("train poe2 --game.item-levle 3", "Did you mean '--game.item-level'"),
        ("train poe2 --preset defualt", "Did you mean 'default'"),
        ("train poe2 --config none.toml", "Cannot read the config file"),
        ("train poe2 --seed", "takes one value"),
        ("train poe2 --seed x", "whole number"),
        ("train poe2 --gamma 1.5", "gamma must be from 0 to 1"),
        ("train poe2 --hidden 0", "at least 1"),
        ("train poe2 --num-envs 2 --num-steps 2 --num-minibatches 5", "only num-envs × num-steps = 4"),
        ("train poe2 --num-envs 1e9", "GB of memory"),
        ("train poe2 --hidden 1e7 1e7", "GB of memory"),
        ("train poe2 --learner fused --device cuda", "use --learner torch"),
        ("train poe2 --device cuda:99", "no device 'cuda:99'"),
        ("train poe2 --architecture shared --value-hidden 8", "separate value network"),
        ("train poe2 --total-timesteps none", "needs an end"),
        ("eval poe2", "is a game, not a policy"),
        ("eval poe2@scriptd", "Did you mean 'scripted'"),
        ("eval probes@scripted", "no scripted player"),
        ("eval poe2@random --episodes 0", "episodes must be from 1"),
        ("eval nowhere", "no run folder or checkpoint"),
        ("resume .", "not a run folder"),
        ("bench poe2 --threads 0", "threads must be from 1"),
        ("poe2 odd", "Did you mean 'odds'"),
        ("poe2 odds nowhere.json --use x", "Cannot read the item"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(run, tmp_path, arguments, words):
    status, printed, log = run(*arguments.split())
    assert (status, printed, re.sub("Compiling for this machine.*\n", "", log).count("\n")) == (2, "", 1)
    assert words in log
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "playmill poe2 COMMAND"),
        ("train --help", "--gae-lambda"),
        ("train poe2 -h", "--game.base-price"),
        ("eval --help", "--max-steps"),
        ("resume --help", "--on"),
        ("bench --help", "--seconds"),
        ("games --help", "--json"),
        ("poe2", "poe2 odds ITEM"),
        ("poe2 odds --help", "--use"),
    ],
)
def test_help(run, arguments, words):
    status, printed, _ = run(*arguments.split())
    assert status == 0
    assert words in printed


def test_a_users_game_trains_from_a_file_and_its_faults_give_status_1(tmp_path):
    game = f"{games.__file__}:faulty"
    assert command_json("train", game, "--out", tmp_path / "sound", *QUICK)["eval"]["success"]["mean"] == 1
    failed = command("train", game, "--game.fault", "raises", "--out", tmp_path / "broken", *QUICK)
    assert failed.returncode == 1
    assert "the rule's own words" in failed.stderr
    assert re.search(r"Game \d+, at step 2", failed.stderr)

    (tmp_path / "mine.py").write_text("def game():\n    return 1 / 0\n")
    crashed = command("train", f"{tmp_path / 'mine.py'}:game")
    assert crashed.returncode == 1
    assert 'mine.py", line 2' in crashed.stderr


def test_fused_training_leaves_an_installed_torch_unimported(tmp_path):
    script = "import playmill, sys; playmill.train('cartpole', total_timesteps=1); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "False\n"


def test_training_works_without_torch_and_says_how_to_get_it(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from playmill.cli.main import main; sys.exit(main())"
    fused, torch = (
        subprocess.run(
            [
                sys.executable,
                "-c",
                script,
                "train",
                "cartpole",
                "--learner",
                learner,
                "--out",
                tmp_path / learner,
                *QUICK,
            ],
            capture_output=True,
            text=True,
        )
        for learner in ("auto", "torch")
    )
    assert (fused.returncode, torch.returncode) == (0, 2)
    assert "pip install" in torch.stderr
    assert re.search(r"without masks.*\n.*100% .* steps/s .*return ", fused.stderr, re.DOTALL)
    assert "\x1b" not in fused.stderr


def test_every_public_name_can_be_imported():
    assert all(getattr(playmill, name) for name in playmill.__all__)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX terminal")
def test_a_terminal_gets_the_live_dashboard(tmp_path):
    ours, theirs = os.openpty()
    arguments = ["train", "cartpole", "--out", "[bold]run", "--eval-freq", "10000", "--json", *QUICK]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "80"}
    process = subprocess.Popen(
        [*PLAYMILL, *arguments], stdout=subprocess.PIPE, stderr=theirs, cwd=tmp_path, env=environment
    )
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert Path(json.loads(process.communicate()[0])["run"]).name == "[bold]run"
    labels = (
        "[bold]run|100%|steps/s|left|return|success|reward: upright|policy loss|value loss|KL|clip fraction|entropy"
    )
    labels += "|gradient norm|explained var.|collect|update|Greedy at"
    assert [label for label in labels.split("|") if label not in shown.decode()] == []
