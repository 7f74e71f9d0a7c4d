"""Runs with a world model: what they learn, what they count, and what they keep."""

import json
import signal
import time

import gymnasium
import numpy as np
import pytest

import playmill
from playmill.envs.sources import find_game
from playmill.errors import InputError
from playmill.runs.checkpoint import encode_checkpoint, read_checkpoint
from playmill.runs.real_steps import REAL_STEPS_FILE, read_real_steps
from playmill.training.launch import RunPlan
from playmill.training.load_config import LayeredSettings
from support import build, command, metric_rows, modelled, posix_only
from support.modelled import SMALL, Casino, Mine, Slider
from support.networks import Tiny

SLIDER_FILE = f"{modelled.__file__}:Slider"


def stored_steps(run, env=Slider):
    return read_real_steps(run / REAL_STEPS_FILE, build(env))


@pytest.fixture(scope="module")
def slider_run(tmp_path_factory):
    settings = SMALL | {"imagined_steps": 8192, "model_updates": 64, "final_episodes": 100}
    return playmill.train(Slider, out=tmp_path_factory.mktemp("slider"), total_timesteps=200, **settings)


def test_it_learns_from_steps_that_are_too_few_for_ppo(slider_run, tmp_path):
    plain = playmill.train(Slider, out=tmp_path, total_timesteps=200, final_episodes=100, workers=0, quiet=True)
    assert slider_run.steps == 200
    assert slider_run.evaluation.episode_return.low > -1.0  # the best policy earns about -0.5
    assert plain.evaluation.episode_return.high < -1.5
    assert slider_run.diagnosis is None


def test_it_takes_the_gamble_that_pays_on_average_and_heeds_the_mask(tmp_path):
    settings = SMALL | {"imagined_steps": 8192, "final_episodes": 50}
    result = playmill.train(Casino, out=tmp_path, total_timesteps=1500, **settings)
    assert result.evaluation.episode_return.mean > 16  # 20 by gambling, and 10 by playing safe
    assert result.evaluation.length.mean == 20


def test_the_report_charts_the_model(slider_run, tmp_path):
    assert {"model/observation_error", "model/reward_error", "model/imagined_return"} <= set(
        metric_rows(slider_run.run)[-1]
    )
    playmill.report(slider_run.run, out=tmp_path / "report.html", episodes=20, video=False)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Error in the next observation" in page
    assert "real, and imagined" in page


def test_a_model_that_promises_too_much_is_diagnosed(tmp_path):
    settings = SMALL | {"final_episodes": 10, "epsilon": 0}
    result = playmill.train(Mine, out=tmp_path, total_timesteps=256, **settings)
    assert (result.diagnosis.kind, result.diagnosis.severity) == ("model-gap", "warning")


# Schedules


def test_the_noise_of_continuous_actions_falls_steadily_to_final_std(tmp_path):
    stds = []

    class Watch(playmill.Callback):
        def on_iteration_end(self, iteration):
            stds.append(np.exp(iteration.metrics["losses/entropy"]) / np.sqrt(2 * np.pi * np.e))

    settings = SMALL | {"initial_std": 0.8, "final_std": 0.05, "num_steps": 10, "imagined_steps": 8192}
    playmill.train(Slider, out=tmp_path, total_timesteps=40, callbacks=[Watch()], **settings)
    assert stds == pytest.approx([0.4, 0.2, 0.1, 0.05], rel=0.1)


def test_early_episodes_are_short_unless_they_end_by_themselves(tmp_path):
    class Falling(Slider):
        steps = 0

        def step(self, action):
            observation, reward, _, truncated, info = super().step(action)
            self.steps += 1
            return observation, reward, self.steps == 5, truncated, info

    def lengths(env, name):
        playmill.train(env, out=tmp_path / name, total_timesteps=384, game_settings={"limit": 150}, **SMALL)
        ages = stored_steps(tmp_path / name)["age"]
        return np.diff(np.flatnonzero(ages == 0), append=len(ages)).tolist()

    assert lengths(Slider, "endless") == [64, 64, 150, 106]
    assert lengths(Falling, "falling") == [5, 150, 150, 79]


@pytest.mark.parametrize(("settings", "gamma"), [({}, 0.95), ({"gamma": 0.999}, 0.999)])
def test_the_discount_suits_a_time_limit_that_only_play_shows(tmp_path, settings, gamma):
    playmill.train(Slider, out=tmp_path, total_timesteps=50, game_settings={"limit": 40}, **SMALL | settings)
    assert metric_rows(tmp_path)[-1]["schedule/gamma"] == pytest.approx(gamma)


# Counting


@pytest.mark.parametrize("settings", [{}, {"num_envs": 3, "workers": 0}, {"num_steps": 1000}])
def test_total_timesteps_counts_every_real_step(tmp_path, settings):
    tally = tmp_path / "tally"
    options = SMALL | settings | {"game_settings": {"tally": str(tally)}}
    result = playmill.train(Slider, out=tmp_path / "run", total_timesteps=199, **options)
    assert tally.stat().st_size == result.steps
    assert 199 <= result.steps < 199 + settings.get("num_envs", 1)


def test_the_steps_of_evaluations_during_training_count_too(tmp_path):
    tally = tmp_path / "tally"
    options = SMALL | {"game_settings": {"tally": str(tally)}, "eval_freq": 50, "eval_episodes": 2}
    result = playmill.train(Slider, out=tmp_path / "run", total_timesteps=150, **options)
    assert tally.stat().st_size == result.steps
    assert len(stored_steps(tmp_path / "run")) <= result.steps - 40


def test_an_env_that_allows_one_copy_is_enough(tmp_path):
    class Single(Slider):
        is_open = False

        def __init__(self):
            super().__init__()
            assert not Single.is_open, "the game is running already"
            Single.is_open = True

        def close(self):
            Single.is_open = False

    result = playmill.train(Single, out=tmp_path, total_timesteps=40, **SMALL | {"final_episodes": 5, "eval_freq": 20})
    assert result.evaluation.episodes == 5


def test_a_time_limit_ends_the_run(tmp_path):
    result = playmill.train(Slider, out=tmp_path, minutes=0.01, **SMALL)
    assert len(stored_steps(tmp_path)) == result.steps > 0
    log_std = read_checkpoint(tmp_path / "checkpoints/latest.safetensors").model.weights["log_std"]
    assert np.exp(log_std) < 0.45  # its schedule, from 0.7 to 0.25, has followed the clock


# Keeping


def test_stored_steps_are_the_envs_own(slider_run):
    steps = stored_steps(slider_run.run)
    assert steps["steps"].tolist() == list(range(1, 201))
    assert steps["age"].tolist() == list(range(10)) * 20
    assert np.array_equal(steps["truncated"], steps["age"] == 9)
    assert np.array_equal(steps["next_observation"][:9], steps["observation"][1:10])
    assert steps["rewards"] == pytest.approx(-np.abs(steps["next_observation"]), abs=1e-6)


@posix_only
@pytest.mark.parametrize("kill_at", [5, 45], ids=["in the first iteration", "later"])
def test_no_step_is_lost_to_a_kill_or_taken_again(tmp_path, kill_at):
    run = tmp_path / "run"
    tally = tmp_path / "tally"
    flags = "--world-model --total-timesteps 64 --imagined-steps 256 --imagined-envs 32 --horizon 8 --final-episodes 0"
    game = ("--game.tally", tally, "--game.kill-at", kill_at)
    assert command("train", SLIDER_FILE, "--out", run, *flags.split(), *game).returncode == -signal.SIGKILL
    before = stored_steps(run)
    assert len(before) == kill_at - 1

    assert playmill.resume(run, quiet=True).steps == 64
    after = stored_steps(run)
    assert np.array_equal(after[: len(before)], before)
    assert len(np.unique(after["observation"])) == len(after) == metric_rows(run)[-1]["model/real_steps"] == 64
    assert tally.stat().st_size == 65  # the step in which it was killed never returned


def test_init_from_reuses_the_steps_and_the_model(slider_run, tmp_path):
    result = playmill.train(Slider, out=tmp_path, init_from=str(slider_run.run), total_timesteps=20, **SMALL)
    assert result.steps == 20
    assert metric_rows(tmp_path)[-1]["model/real_steps"] == 220
    assert metric_rows(tmp_path)[0]["model/observation_error"] < 0.3
    assert playmill.resume(tmp_path, on=Slider, total_timesteps=30, quiet=True).steps == 30
    assert len(stored_steps(tmp_path)) == 230


def test_steps_of_another_game_are_kept_but_not_learned_from(slider_run, tmp_path, caplog):
    changed = {"game_settings": {"pull": 0.1}}
    playmill.train(Slider, out=tmp_path, init_from=str(slider_run.run), total_timesteps=20, **SMALL | changed)
    assert metric_rows(tmp_path)[-1]["model/real_steps"] == 20
    assert "from another game" in caplog.text

    kept = (tmp_path / REAL_STEPS_FILE).read_bytes()
    playmill.resume(tmp_path, on=Slider, total_timesteps=30, game_settings={"pull": 0.2}, quiet=True)
    assert metric_rows(tmp_path)[-1]["model/real_steps"] == 10
    assert (tmp_path / "real-steps-1.bin").read_bytes() == kept


# Search


def test_search_in_the_model_improves_an_untrained_policy(tmp_path):
    # The low discount leaves no say to the critic, which is untrained too.
    settings = SMALL | {"learning_rate": 1e-9, "model_updates": 64, "num_steps": 500, "gamma": 0.5, "final_std": 0.7}
    run = playmill.train(Slider, out=tmp_path, total_timesteps=500, **settings).run
    options = {"on": Slider, "episodes": 12, "workers": 0}
    alone = playmill.evaluate(run, **options)
    searched = playmill.evaluate(run, search=True, search_steps=1000, search_depth=6, **options)
    assert alone.episode_return.high < -2 < searched.episode_return.low


@pytest.mark.parametrize("key", ["columns", "hidden", "members", "components"])
def test_a_damaged_model_is_refused(slider_run, tmp_path, key):
    checkpoint = read_checkpoint(slider_run.run / "checkpoints/latest.safetensors")
    stored = checkpoint.training["world_model"]
    wrong_columns = [column | {"previous": 10**6} for column in stored["columns"]]
    stored[key] = {"columns": wrong_columns, "hidden": [7], "members": 10**9, "components": 3}[key]
    (tmp_path / "damaged.safetensors").write_bytes(encode_checkpoint(checkpoint))
    with pytest.raises(InputError, match=r"damaged|model-members"):
        playmill.evaluate(tmp_path / "damaged.safetensors", on=Slider, search=True, episodes=2)


# What it works with


def vector_env():
    return gymnasium.vector.SyncVectorEnv([Casino] * 2)


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("cartpole", {}),
        ("gym:Blackjack-v1", {}),
        (vector_env, {}),
        (Casino, {"learner": "torch"}),
        (Slider, {"architecture": Tiny, "hidden": None}),
    ],
    ids=["compiled game", "tuple of ids", "vector env", "torch learner", "own module"],
)
def test_other_envs_and_learners(tmp_path, game, settings):
    options = {name: value for name, value in (SMALL | settings).items() if value is not None}
    result = playmill.train(game, out=tmp_path, total_timesteps=300, num_steps=50, **options)
    assert 300 <= result.steps <= 301
    assert np.isfinite(metric_rows(tmp_path)[-1]["model/observation_error"])
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["world_model"]


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("connect4", {"world_model": True}, "needs a game for one player"),
        (Slider, {"world_model": True, "memory": "gru"}, "memory does not work with a world model"),
        (Slider, {"world_model": True, "epsilon": 0.5}, "epsilon has no effect without discrete actions"),
        (Slider, {"world_model": True, "ent_coef": 0.1}, "ent-coef has no effect on continuous actions"),
        (Slider, {"horizon": 5}, "horizon has no effect without a world model"),
        (Slider, {"world_model": True, "model_members": 1}, "model-members"),
    ],
)
def test_what_cannot_work_is_refused_before_a_run_is_made(tmp_path, game, settings, message):
    with pytest.raises(InputError, match=message):
        playmill.train(game, out=tmp_path / "run", quiet=True, **settings)
    assert not (tmp_path / "run").exists()


def test_a_slow_env_is_told_of_the_world_model():
    class Slow(Slider):
        def step(self, action):
            time.sleep(0.01)
            return super().step(action)

    def is_suggested(game, **settings):
        plan = RunPlan.of(find_game(game), LayeredSettings().add({"threads": 1, **settings}, {}))
        return any("With --world-model" in line for line in plan.choices)

    assert is_suggested(Slow)
    assert not is_suggested(Slow, world_model=True)
    assert not is_suggested("cartpole")
