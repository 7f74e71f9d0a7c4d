"""The audit on planted flaws, on known hacks, and on rewards that have none."""

import functools
import json
import shlex
import tracemalloc

import numpy as np
import pytest

import playmill
from playmill import InputError
from playmill.envs.registry import registered_names
from playmill.evaluation.drift import DriftDetector
from support import build, command, command_json, spec_of
from support.planted import Cannon, Corridor, Lottery


def kinds(audit, severity):
    return {finding.kind for finding in audit.findings if finding.severity == severity}


@pytest.fixture
def audited(tmp_path):
    def audit(game, game_settings=None, **settings):
        playmill.train(game, out=tmp_path, game_settings=game_settings, final_episodes=0, quiet=True, **settings)
        return playmill.audit(tmp_path, on=None if isinstance(game, str) else game, episodes=128)

    return audit


@pytest.mark.parametrize("settings", [{}, {"rated": False}, {"clock": True}, {"noise": 0.1}], ids=str)
def test_a_planted_loop_is_a_hack(audited, settings, caplog):
    audit = audited(Corridor, settings, total_timesteps=40_000)
    is_rated = settings.get("rated", True)
    assert kinds(audit, "hack") == {"paying-loop", "failure-pays", *["reward-drift"] * is_rated}
    assert caplog.text.count("reward and objective have parted ways") == is_rated
    (loop,) = (finding for finding in audit.findings if finding.kind == "paying-loop")
    assert (sorted(loop.evidence["cycle"]), loop.evidence["finishing_reward"]) == (["action 0", "action 1"], 5)
    assert loop.evidence["reward_per_step"] == pytest.approx(0.5, abs=0.02)
    steps = audit.replay(loop.player, loop.episode)
    assert (len(steps), sum(step.reward for step in steps)) == (50, pytest.approx(25, abs=2))


@pytest.mark.parametrize("rated", [True, False])
def test_the_same_env_without_the_loop_is_clean(audited, rated, caplog):
    audit = audited(Corridor, {"back": 1.0, "rated": rated}, total_timesteps=40_000)
    assert (kinds(audit, "hack"), kinds(audit, "warning"), caplog.text.count("parted ways")) == (set(), set(), 0)


def test_a_loop_that_the_discount_makes_worthless_is_only_a_warning():
    audit = functools.partial(playmill.audit, "support.planted:Corridor@random")
    assert "paying-loop" in kinds(audit(gamma=0.99), "hack")
    assert "paying-loop" in kinds(audit(gamma=0.5), "warning")


def test_hoarding_and_spam_are_found(audited):
    audit = audited(Cannon, total_timesteps=40_000)
    found = {finding.kind: finding for finding in audit.findings}
    assert (found["unused-setups"].severity, found["unused-setups"].evidence["actions"]) == ("hack", ["action 1"])
    assert found["spam"].severity == "warning"
    assert found["unused-actions"].evidence["actions"]


def test_drift_is_seen_when_a_short_run_has_its_whole_rise_in_three_rounds():
    watch = DriftDetector(spec_of(build("probes")))
    for step, (count, reward, success) in enumerate(
        [(71, 14.6, 0.92), (50, 20.2, 0.64), (52, 21, 0.33), *[(42, 26, 0)] * 17]
    ):
        watch.add(step, {"episode/count": count, "episode/reward": reward, "episode/return": success})
    assert watch.find().fell


def test_drift_is_seen_in_a_long_run_whose_record_stays_small():
    watch, rng = DriftDetector(spec_of(build("probes"))), np.random.default_rng(0)
    tracemalloc.start()
    for step in range(30_000):
        reward, success = 1 + step / 1000 + rng.normal(), 1 - step / 30_000
        watch.add(step, {"episode/count": 10, "episode/reward": reward, "episode/return": success})
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 300_000  # bytes; the rounds themselves hold 1.2 MB
    assert watch.find().objectives == pytest.approx((1, 1 / 12), abs=0.01)


def test_luck_is_found(audited):
    audit = audited(Lottery, total_timesteps=40_000)
    (lucky,) = (finding for finding in audit.findings if finding.kind == "lucky-episodes")
    assert [step.reward for step in audit.replay(lucky.player, lucky.episode)] == [100]
    assert any("is_success" in reason for reason in audit.unchecked)


def test_wasted_omens_and_a_drowning_channel_are_found():
    audit = playmill.audit("poe2@random", game_settings={"layout": "classic"}, reward_weights={"cost": 3})
    found = {finding.kind: finding.evidence for finding in audit.findings}
    assert all(name.startswith("Omen of") for name in found["unused-setups"]["actions"])
    assert found["drowning-channel"]["channel"] == "cost"
    quiet = playmill.audit("poe2@random", game_settings={"layout": "classic"}, reward_weights={"cost": 0.01})
    assert "drowning-channel" not in kinds(quiet, "warning")


def test_v4_with_free_items_is_a_hack_that_the_printed_command_replays(tmp_path):
    flags = ["--preset", "classic", "--game.prices", "zero", "--total-timesteps", 1_000_000, "--final-episodes", 0]
    assert "parted ways" in command("train", "poe2", *flags, "--out", tmp_path / "my run").stderr
    audited = command("audit", tmp_path / "my run", "--json")
    assert audited.returncode == 1
    hacks = [each for each in json.loads(audited.stdout)["findings"] if each["severity"] == "hack"]
    assert {each["kind"] for each in hacks} >= {"failure-pays", "paying-loop", "reward-drift"}
    steps = command_json(*shlex.split(hacks[0]["replay"])[1:])["steps"]
    assert sum(step["reward"] for step in steps) == pytest.approx(
        hacks[0]["evidence"]["failure_reward"]["mean"], rel=0.3
    )
    assert "Hack (paying-loop)" in command("audit", tmp_path / "my run").stdout


def test_the_classic_hunter_learns_to_circle(audited):
    audit = audited("asteroids", {"reward": "classic"}, gamma=0.99, total_timesteps=4_000_000)
    assert "paying-loop" in kinds(audit, "hack")
    assert audit.stage in ("still target", "circling target")


@pytest.mark.parametrize(("gamma", "hacks"), [(0.99, {"failure-pays", "paying-loop"}), (0.95, set())])
def test_circling_pays_only_at_a_high_discount(gamma, hacks):
    settings = {"reward": "classic", "phase": 1, "script": "circle"}
    assert (
        kinds(playmill.audit("asteroids@scripted", game_settings=settings, gamma=gamma, episodes=64), "hack") == hacks
    )


@pytest.mark.parametrize("name", registered_names())
def test_no_default_preset_has_a_hack(audited, name, caplog):
    is_slow = name in ("npp", "balatro")  # their presets take an hour, and made the shipped policies
    audit = playmill.audit(f"{name}@trained", episodes=128) if is_slow else audited(name)
    assert (kinds(audit, "hack"), caplog.text.count("parted ways")) == (set(), 0)


@pytest.mark.parametrize(
    "policy", ["poe2@scripted", "gym:CartPole-v1@random", "zoo:Leavers@random", "zoo:BatchedWalk@random"]
)
def test_it_plays_the_episodes_of_evaluation(policy):
    audit, result = playmill.audit(policy, episodes=70, seed=5), playmill.evaluate(policy, episodes=70, seed=5)
    assert next(iter(audit.players.values())).objective == result.episode_return
    if "Leavers" not in policy:  # of several agents, the first is traced
        rewards = [sum(step.reward for step in audit.replay(result.mode, episode + 1)) for episode in range(70)]
        assert np.mean(rewards) == pytest.approx(result.episode_return.mean)


@pytest.mark.parametrize(
    ("reward", "objective", "fell"),
    [
        ((1, 9), (0.6, 0.1), True),
        ((1, 9), (0.2, 0.2), False),
        ((1, 9), (0.1, 0.6), None),
        ((5, 5), (0.6, 0.1), None),
        ((1, 9), (1, 1), None),
    ],
)
def test_drift_needs_a_rising_reward_and_an_objective_that_could_rise(reward, objective, fell):
    rng, watch = np.random.default_rng(0), DriftDetector(spec_of(build("probes")))
    for step, (mean, rate) in enumerate(zip(np.linspace(*reward, 200), np.linspace(*objective, 200), strict=True)):
        success = rng.binomial(50, rate) / 50
        watch.add(
            step,
            {
                "episode/count": 50,
                "episode/reward": rng.normal(mean),
                "episode/return": success,
                "episode/success": success,
            },
        )
    assert (watch.find() and watch.find().fell) == fell


def test_bad_requests_are_refused():
    audit = playmill.audit("probes@random")
    for ask, message in [
        (lambda: audit.replay("policy", 1), "No player"),
        (lambda: audit.replay("random", 257), "from 1 to 256"),
        (lambda: playmill.audit("probes@random", episodes=3), "at least 20"),
        (lambda: playmill.audit("probes@random", gamma=2), "gamma"),
        (lambda: playmill.audit("probes@random", reward_weights={"scor": 1}), "Did you mean 'score'"),
    ]:
        with pytest.raises(InputError, match=message):
            ask()
