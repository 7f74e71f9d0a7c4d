"""The commands from end to end: JSON keys, the order of settings, exit statuses and the dashboard."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import PLAYMILL, command, command_json, games, planted
from support.rings import item, price_everything

SHORT_RUN = ["--total-timesteps", "20000", "--final-episodes", "100"]


@pytest.fixture
def run_json(run):
    def run_json(*arguments):
        status, printed, log = run(*arguments, "--json")
        assert status == 0, log
        return json.loads(printed)

    return run_json


def test_train_eval_and_resume_print_the_documented_keys(run_json):
    trained = run_json("train", "cartpole", "--out", "run", *SHORT_RUN)
    assert trained.keys() >= {"run", "steps", "seconds", "steps_per_second", "learner", "weights_sha256", "eval"}
    assert (Path(trained["run"]).name, trained["learner"]) == ("run", "fused")
    assert trained["steps_per_second"] == pytest.approx(trained["steps"] / trained["seconds"])

    evaluated = run_json("eval", "run", "--episodes", 100, "--num-envs", 7)
    assert evaluated == trained["eval"]
    assert (evaluated["episodes"], evaluated["mode"]) == (100, "greedy")
    for estimate in (evaluated["return"], evaluated["length"], evaluated["success"]):
        assert estimate["low"] <= estimate["mean"] <= estimate["high"]
    assert run_json("eval", "--game.max-steps", 5, "run")["length"]["mean"] == 5
    assert run_json("resume", "run") == trained


def test_results_are_shown_with_intervals_and_the_actions_used(run, run_json):
    status, printed, _ = run("eval", "poe2@scripted", "--episodes", 5000)
    assert status == 0
    assert re.search(r"cost +1\d\d\.\d \(1\d\d\.\d to 1\d\d\.\d\)", printed)
    assert re.search(r"\d\.\d\d +Essence of the Body", printed)
    assert "Capped episodes count only as far" in run("eval", "poe2@scripted", "--max-steps", 3)[1]
    assert run_json("eval", "poe2@scripted", "--episodes", 50)["metrics"]["cost"].keys() == {"mean", "low", "high"}


def test_an_audit_that_finds_a_hack_exits_with_1(run):
    audit = ["audit", f"{planted.__file__}:Corridor@random", "--gamma", 0.99, "--workers", 0, "--json"]
    status, printed, _ = run(*audit)
    assert (status, json.loads(printed)["findings"][0]["severity"]) == (1, "hack")
    assert run(*audit, "--game.back", 1.5)[0] == 0


def test_games_prints_a_line_of_json_for_each(run):
    names = [json.loads(line)["name"] for line in run("games", "--json")[1].splitlines()]
    assert names == ["asteroids", "balatro", "cartpole", "connect4", "npp", "poe2", "poker", "probes"]


def test_bench_reports_what_it_measured_with(run_json):
    speed = run_json("bench", "--threads", 1, "cartpole", "--num-envs=70", "--seconds", 0.01)
    assert speed["steps_per_second"] > 0
    assert (speed["threads"], speed["num_envs"]) == (1, 70)


def test_a_games_own_command_prints_text_or_json(run, run_json, tmp_path):
    ring = json.dumps(item("rare", "Strength 1", "IncreasedLife 1"))
    (tmp_path / "ring.json").write_text(ring)
    odds = ["--goal", "life", "--use", "orb of annulment"]
    assert "50.0000% (1 in 2.0)" in run("poe2", "odds", "ring.json", *odds)[1]
    assert run_json("poe2", "odds", "ring.json", *odds, "--use", "Omen of Dextral Annulment")["probability"] == 1
    assert command_json("poe2", "odds", "-", *odds, "Omen of Dextral Annulment", input=ring)["probability"] == 1


def test_flags_override_the_config_file_which_overrides_the_preset(run, tmp_path):
    (tmp_path / "configs").mkdir()
    price_everything(tmp_path / "configs")
    (tmp_path / "configs" / "mine.toml").write_text(
        'seed = 5\nvf_coef = 0.9\nnorm-adv = true\n[game]\ngoal = "life"\nprices = "everything.csv"\nbase-price = 3'
    )
    flags = "--seed 6 --no-norm-adv --hidden 9 7 --game.base-price none --exp-name ../trial"
    flags += " --total-timesteps 1 --final-episodes 0"
    assert run("train", "poe2", "--config", "configs/mine.toml", *flags.split())[0] == 0
    (folder,) = tmp_path.glob("runs/trial-*")
    stored = json.loads((folder / "run.json").read_text())
    expected = {"seed": 6, "vf_coef": 0.9, "norm_adv": False, "hidden": [9, 7], "gamma": 0.995, "clip_coef": 0.2}
    assert {name: stored["settings"][name] for name in expected} == expected
    assert stored["game"]["settings"]["base_price"] is None
    assert list(stored["game"]["files"]) == ["prices"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "Did you mean 'train'"),
        ("train poe", "Did you mean 'poe2'"),
        ("train nowhere.py:Game", "no file"),
        ("train nowhere:Game", "no module 'nowhere'"),
        ("train os:sep", "is not a kit.Game"),
        ("train cartpole --seed", "takes one value"),
        ("train cartpole --game.max-stesp 3", "Did you mean '--game.max-steps'"),
        ("train cartpole --preset defualt", "Did you mean 'default'"),
        ("train cartpole --config none.toml", "Cannot read the config file"),
        ("train cartpole --gamma 1.5", "gamma must be from 0 to 1"),
        ("train cartpole --hidden 0", "at least 1"),
        ("train cartpole --num-envs 1e9", "GB of memory"),
        ("train cartpole --hidden 1e7 1e7", "GB of memory"),
        ("train cartpole --learner fused --device cuda", "use --learner torch"),
        pytest.param("train cartpole --device cuda:99", "no device 'cuda:99'", marks=pytest.mark.slow),
        ("train cartpole --architecture shared --value-hidden 8", "separate value network"),
        ("train cartpole --total-timesteps none", "needs an end"),
        ("eval cartpole", "is a game, not a policy"),
        ("eval cartpole@scriptd", "Did you mean 'scripted'"),
        ("eval probes@scripted", "no scripted"),
        ("eval cartpole@random --episodes 0", "episodes must be from 1"),
        ("eval nowhere", "no run folder or checkpoint"),
        ("export cartpole@random", "--out is required"),
        ("resume .", "not a run folder"),
        ("bench cartpole --threads 0", "threads must be from 1"),
        ("games cartpole", "Unexpected argument"),
        ("compare", "RUN... is missing"),
        ("poe2 odd", "Did you mean 'odds'"),
        ("poe2 odds nowhere.json --use x", "Cannot read the item"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(run, tmp_path, arguments, message):
    status, printed, log = run(*arguments.split())
    log = re.sub("Compiling for this machine.*\n", "", log)
    assert (status, printed, log.count("\n")) == (2, "", 1)
    assert message in log
    assert not list(tmp_path.iterdir())


def test_a_users_game_trains_from_a_file_and_its_faults_give_status_1(run, run_json):
    game = f"{games.__file__}:faulty"
    assert run_json("train", game, "--out", "sound", *SHORT_RUN)["eval"]["success"]["mean"] == 1
    status, _, log = run("train", game, "--game.fault", "raises", "--out", "broken", *SHORT_RUN)
    assert status == 1
    assert "the rule's own words" in log
    assert re.search(r"\d+, at step 2", log)


@pytest.mark.slow
def test_an_error_in_a_users_code_keeps_its_traceback(tmp_path):
    (tmp_path / "mine.py").write_text("def game():\n    return 1 / 0\n")
    crashed = command("train", f"{tmp_path / 'mine.py'}:game")
    assert crashed.returncode == 1
    assert 'mine.py", line 2' in crashed.stderr


def run_script(script, *arguments, cwd):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, cwd=cwd)


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        ("--help", {"numpy", "tyro"}),
        pytest.param(
            "train cartpole --total-timesteps 1 --hidden 8",
            {"torch", "typeguard", "playmill.diagnostics.audit", "playmill.experiments", "playmill.ui.watch"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_command_does_not_import_what_it_does_not_need(tmp_path, arguments, unneeded):
    script = "import sys; from playmill.cli.main import main; assert main() == 0; print(*sys.modules)"
    done = run_script(script, *arguments.split(), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert not unneeded & set(done.stdout.splitlines()[-1].split())


@pytest.mark.slow
def test_training_works_without_torch_and_says_how_to_get_it(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from playmill.cli.main import main; sys.exit(main())"
    fused = run_script(script, "train", "cartpole", *SHORT_RUN, cwd=tmp_path)
    assert fused.returncode == 0
    assert re.search(r"without masks.*\n.*100% .* steps/s .*return ", fused.stderr, re.DOTALL)
    assert "\x1b" not in fused.stderr

    torch = run_script(script, "train", "cartpole", "--learner", "torch", cwd=tmp_path)
    assert torch.returncode == 2
    assert "pip install" in torch.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX terminal")
def test_a_terminal_gets_the_live_dashboard(tmp_path):
    our_end, their_end = os.openpty()
    arguments = ["train", "cartpole", "--out", "[bold]run", "--eval-freq", "10000", "--json", *SHORT_RUN]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "80"}
    process = subprocess.Popen(
        [*PLAYMILL, *arguments], stdout=subprocess.PIPE, stderr=their_end, cwd=tmp_path, env=environment
    )
    os.close(their_end)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(our_end, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert Path(json.loads(process.communicate()[0])["run"]).name == "[bold]run"
    labels = ["[bold]run", "100%", "steps/s", "left", "return", "success", "reward: upright", "policy loss"]
    labels += ["value loss", "KL", "clip fraction", "entropy", "gradient norm", "explained var.", "collect", "update"]
    labels += ["Greedy at"]
    assert [label for label in labels if label not in shown.decode()] == []
