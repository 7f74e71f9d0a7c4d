"""The audit on planted flaws, on known hacks, and on rewards that have none."""

import functools
import json
import shlex

import numpy as np
import pytest

import playmill
from playmill import InputError
from playmill.cli.main import main
from playmill.envs.registry import registered_names
from support.planted import Cannon, Corridor

DRIFT_WARNING = "To see why, run: playmill audit"  # in what training logs
SHORT = {"total_timesteps": 20_000, "num_envs": 16, "num_steps": 32, "hidden": [16], "workers": 0, "threads": 1}


def kinds(audit, severity):
    return {finding.kind for finding in audit.findings if finding.severity == severity}


@pytest.fixture
def audited(tmp_path):
    """A function that trains on a game, and returns the audit of that run."""

    def audit(game, game_settings=None, **settings):
        playmill.train(game, out=tmp_path, game_settings=game_settings, final_episodes=0, quiet=True, **settings)
        return playmill.audit(tmp_path, on=None if isinstance(game, str) else game, episodes=64, workers=0)

    return audit


@pytest.mark.parametrize(
    "settings",
    [{}, *(pytest.param(each, marks=pytest.mark.slow) for each in ({"rated": False}, {"clock": True}, {"noise": 0.1}))],
    ids=str,
)
def test_a_planted_loop_is_a_hack(audited, settings, caplog):
    audit = audited(Corridor, settings, total_timesteps=40_000, auto_settings=False)
    if settings.get("rated", True):
        assert kinds(audit, "hack") == {"paying-loop", "failure-pays", "reward-drift"}
        assert caplog.text.count(DRIFT_WARNING) == 1
    else:
        assert kinds(audit, "hack") == {"paying-loop", "failure-pays"}
        assert DRIFT_WARNING not in caplog.text
    (loop,) = (finding for finding in audit.findings if finding.kind == "paying-loop")
    assert (sorted(loop.evidence["cycle"]), loop.evidence["finishing_reward"]) == (["action 0", "action 1"], 5)
    assert loop.evidence["reward_per_step"] == pytest.approx(0.5, abs=0.02)
    steps = audit.replay(loop.player, loop.episode)
    assert (len(steps), sum(step.reward for step in steps)) == (50, pytest.approx(25, abs=2))


@pytest.mark.parametrize("rated", [True, False])
@pytest.mark.slow
def test_the_same_env_without_the_loop_is_clean(audited, rated, caplog):
    audit = audited(Corridor, {"back": 1.0, "rated": rated}, **SHORT)
    assert kinds(audit, "hack") == kinds(audit, "warning") == set()
    assert DRIFT_WARNING not in caplog.text


def test_a_loop_that_the_discount_makes_worthless_is_only_a_warning():
    audit = functools.partial(playmill.audit, "support.planted:Corridor@random", episodes=40, workers=0)
    assert "paying-loop" in kinds(audit(gamma=0.99), "hack")
    assert "paying-loop" in kinds(audit(gamma=0.5), "warning")


def test_unused_setups_and_spam_are_found(audited):
    audit = audited(Cannon, **SHORT)
    found = {finding.kind: finding for finding in audit.findings}
    assert (found["unused-setups"].severity, found["unused-setups"].evidence["actions"]) == ("hack", ["action 1"])
    assert found["spam"].severity == "warning"
    assert found["unused-actions"].evidence["actions"]


def test_luck_is_found():
    audit = playmill.audit("support.planted:Lottery@random")
    (lucky,) = (finding for finding in audit.findings if finding.kind == "lucky-episodes")
    assert [step.reward for step in audit.replay(lucky.player, lucky.episode)] == [100]
    assert any("is_success" in reason for reason in audit.unchecked)


@pytest.mark.slow
def test_wasted_omens_and_a_drowning_channel_are_found():
    audit = playmill.audit("poe2@random", game_settings={"layout": "classic"}, reward_weights={"cost": 3}, episodes=64)
    found = {finding.kind: finding.evidence for finding in audit.findings}
    assert all(name.startswith("Omen of") for name in found["unused-setups"]["actions"])
    assert found["drowning-channel"]["channel"] == "cost"
    quiet = playmill.audit(
        "poe2@random", game_settings={"layout": "classic"}, reward_weights={"cost": 0.01}, episodes=64
    )
    assert "drowning-channel" not in kinds(quiet, "warning")


@pytest.mark.slow
def test_poe2_with_free_items_is_a_hack_that_the_printed_command_replays(tmp_path, capsys):
    run = str(tmp_path / "my run")
    flags = ["--preset", "classic", "--game.prices", "zero", "--total-timesteps", "1000000", "--final-episodes", "0"]
    assert main(["train", "poe2", *flags, "--out", run]) == 0
    assert DRIFT_WARNING in capsys.readouterr().err

    assert main(["audit", run, "--episodes", "64", "--json"]) == 1
    hacks = [finding for finding in json.loads(capsys.readouterr().out)["findings"] if finding["severity"] == "hack"]
    assert {hack["kind"] for hack in hacks} >= {"failure-pays", "paying-loop", "reward-drift"}

    assert main([*shlex.split(hacks[0]["replay"])[1:], "--json"]) == 0
    replayed_return = sum(step["reward"] for step in json.loads(capsys.readouterr().out)["steps"])
    assert replayed_return == pytest.approx(hacks[0]["evidence"]["failure_reward"]["mean"], rel=0.3)


def test_the_command_prints_each_finding_with_its_severity(capsys):
    assert main(["audit", "support.planted:Corridor@random", "--gamma", "0.99", "--episodes", "40"]) == 1
    assert "Hack (paying-loop)" in capsys.readouterr().out


@pytest.mark.slow
def test_the_classic_hunter_learns_to_circle(audited):
    audit = audited("asteroids", {"reward": "classic"}, gamma=0.99, total_timesteps=4_000_000)
    assert "paying-loop" in kinds(audit, "hack")
    assert audit.stage in ("still target", "circling target")


@pytest.mark.parametrize(("gamma", "hacks"), [(0.99, {"failure-pays", "paying-loop"}), (0.95, set())])
@pytest.mark.slow
def test_circling_pays_only_at_a_high_discount(gamma, hacks):
    settings = {"reward": "classic", "phase": 1, "script": "circle"}
    assert (
        kinds(playmill.audit("asteroids@scripted", game_settings=settings, gamma=gamma, episodes=64), "hack") == hacks
    )


def test_a_game_for_several_players_is_refused():
    with pytest.raises(InputError, match="use match"):
        playmill.audit("connect4@random")


@pytest.mark.parametrize("name", [name for name in registered_names() if name not in ("connect4", "poker")])
@pytest.mark.slow
def test_no_default_preset_has_a_hack(audited, name, caplog):
    is_slow = name in ("npp", "balatro")  # their presets take an hour, and made the shipped policies
    length = {"total_timesteps": 6_000_000} if name == "poe2" else {}  # its preset is long enough for dearer goals
    audit = playmill.audit(f"{name}@trained", episodes=64) if is_slow else audited(name, **length)
    assert kinds(audit, "hack") == set()
    assert DRIFT_WARNING not in caplog.text


@pytest.mark.parametrize(
    "policy",
    [
        pytest.param("poe2@scripted", marks=pytest.mark.slow),
        "gym:CartPole-v1@random",
        "zoo:Leavers@random",
        "zoo:BatchedWalk@random",
    ],
)
def test_it_plays_the_episodes_of_evaluation(policy):
    audit = playmill.audit(policy, episodes=70, seed=5)
    result = playmill.evaluate(policy, episodes=70, seed=5)
    assert next(iter(audit.players.values())).objective == result.episode_return
    if "Leavers" not in policy:  # of several agents, the first is traced
        rewards = [sum(step.reward for step in audit.replay(result.mode, episode + 1)) for episode in range(70)]
        assert np.mean(rewards) == pytest.approx(result.episode_return.mean)


def test_bad_requests_are_refused():
    audit = playmill.audit("probes@random")
    for ask, message in [
        (lambda: audit.replay("policy", 1), "No player"),
        (lambda: audit.replay("random", 257), "from 1 to 256"),
        (lambda: playmill.audit("probes@random", episodes=3), "from 20 to"),
        (lambda: playmill.audit("probes@random", gamma=2), "gamma"),
        (lambda: playmill.audit("probes@random", reward_weights={"scor": 1}), "Did you mean 'score'"),
    ]:
        with pytest.raises(InputError, match=message):
            ask()
