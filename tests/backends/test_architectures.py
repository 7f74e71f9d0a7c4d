"""What each part of a network lets an agent learn, alone and all together."""

import functools
import shutil

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

import playmill
from playmill import InputError, kit
from playmill.runs.checkpoint import read_checkpoint
from support import metric_rows, started
from support.games import EVERY_PART, everything
from support.networks import Tiny
from support.planted import Lottery

QUICK = {"quiet": True, "threads": 1, "final_episodes": 500}
NARROW = {"hidden": [32], "sharing": "all", "update_epochs": 2, "num_steps": 8}


@pytest.fixture
def train(tmp_path_factory):
    return lambda game, **settings: playmill.train(game, out=tmp_path_factory.mktemp("run"), **QUICK | settings)


@pytest.mark.parametrize(
    ("name", "steps", "settings", "plain", "learned"),
    [
        ("recall", 50_000, {"memory": "gru", "memory_size": 16, "gae_lambda": 0.95}, 0.42, 0.97),
        ("recall", 50_000, {"memory": "lstm", "memory_size": 16, "gae_lambda": 0.95}, 0.42, 0.97),
        ("largest", 15_000, {"set_layers": 1, "encoder_width": 16, "pointers": ["answer=things"]}, 0.7, 0.93),
        ("neighbour", 20_000, {"graph_layers": 2, "encoder_width": 16}, 0.7, 0.97),
        ("deadline", 30_000, {"time_gate": "clock"}, 12.1, 13.9),
    ],
    ids=str,
)
def test_a_part_learns_a_probe_that_a_plain_network_does_not(train, name, steps, settings, plain, learned):
    run = functools.partial(
        train, "probes", game_settings={"probe": name}, total_timesteps=steps, learning_rate=8e-3, seed=7
    )
    assert run(hidden=[32]).evaluation.episode_return.mean < plain
    result = run(**NARROW, **settings)
    assert result.evaluation.episode_return.mean > learned
    assert (
        playmill.evaluate(result.run, episodes=500, seed=7, num_envs=37).episode_return
        == result.evaluation.episode_return
    )


class Glimpse(gymnasium.Env):
    """A dot moves left or right for a step, and the second picture alone does not tell which."""

    observation_space, action_space = spaces.Box(0, 255, (14, 14), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.way, (self.row, self.end), self.steps = self.np_random.integers(2), self.np_random.integers(3, 10, 2), 0
        return self.picture(self.end + 3 - 6 * self.way), {}

    def picture(self, column):
        picture = np.zeros((14, 14), np.uint8)
        picture[self.row : self.row + 2, column : column + 2] = 255
        return picture

    def step(self, action):
        self.steps += 1
        won = self.steps == 2 and action == self.way
        return self.picture(self.end), float(won), self.steps == 2, False, {"is_success": won}


def test_stacked_frames_show_motion_in_a_python_env(train):
    run = functools.partial(
        train, Glimpse, architecture="cnn", convolution=[8], encoder_width=8, hidden=[16], workers=0
    )
    settings = {"total_timesteps": 8000, "num_steps": 16, "update_epochs": 2, "learning_rate": 5e-3}
    assert run(**settings).evaluation.success.low < 0.55 < 0.95 < run(frames=2, **settings).evaluation.success.mean


class Fork(gymnasium.Env):
    """Two steps without a choice that matters, and then 1 or, three times in ten, 11."""

    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return (
            self.steps % 3,
            (self.steps == 3) * (1.0 + 10 * (self.np_random.random() < 0.3)),
            self.steps == 3,
            False,
            {},
        )


def test_quantiles_recover_a_two_peaked_return_through_bootstrapping(train):
    settings = {"total_timesteps": 50_000, "num_steps": 32, "update_epochs": 2, "learning_rate": 0.02, "hidden": [8]}
    policy = playmill.load(train(Fork, quantiles=51, gamma=1.0, gae_lambda=0.5, workers=0, **settings).run)
    quantiles = policy.estimates(0)["quantiles"]
    assert quantiles[2:32] == pytest.approx(1, abs=0.6)
    assert quantiles[40:49] == pytest.approx(11, abs=0.6)
    assert policy.value(0) == pytest.approx(4, abs=0.6)


def test_the_advantage_stream_ranks_actions(train):
    settings = {"total_timesteps": 20_000, "update_epochs": 2, "learning_rate": 0.01, "ent_coef": 2.0, "hidden": [8]}
    for prize in (0.5, 4.0):
        run = train(Lottery, game_settings={"prize": prize, "odds": 0.5}, dueling=True, workers=0, **settings)
        safe, risky = playmill.load(run.run).estimates(0)["advantages"]
        assert risky - safe == pytest.approx(prize / 2 - 1, abs=0.2)


@kit.rule
def show_fate(state, tables, out):
    out.sight[0], out.sight[1], out.subgoal[0] = state.position / 6, state.heads, state.position // 2


@kit.rule
def meet_fate(state, tables, action, reward):
    state.position += 1
    return kit.ONGOING if state.position < 6 else kit.SUCCESS if state.heads else kit.FAILURE


def test_auxiliary_heads_beat_a_constant_guess(train):
    from playmill.games.probes.returns import WalkerState, toss_coin

    fields = {"sight": kit.Vector(2), "subgoal": kit.Target(3)}
    game = kit.Game(
        state=WalkerState,
        observation=fields,
        action={"move": kit.Choice(2)},
        reset=toss_coin,
        observe=show_fate,
        step=meet_fate,
    )
    names = ["death", "time_to_goal", "subgoal"]
    run = train(
        game, auxiliary=names, total_timesteps=20_000, num_envs=64, num_steps=16, update_epochs=2, learning_rate=0.02
    ).run
    for name in names:
        assert (
            metric_rows(run)[-1][f"auxiliary/{name}_loss"]
            < 0.1 * metric_rows(run)[-1][f"auxiliary/{name}_constant_loss"]
        )
    said = playmill.load(run).estimates({"sight": [2 / 6, 1]})
    assert (said["death"], said["time_to_goal"], said["subgoal"][1]) == pytest.approx((0, 4, 1), abs=0.3)


def test_everything_at_once_learns_saves_resumes_and_exports(tmp_path):
    game, checkpoints = everything(), tmp_path / "checkpoints"
    sizes = {
        "total_timesteps": 6144,
        "num_envs": 64,
        "num_steps": 8,
        "num_minibatches": 2,
        "update_epochs": 1,
        "save_freq": 5120,
    }
    extras = {"accumulation": 2, "weight_decay": 0.01, "clip_coef_vf": 2.0, "curiosity": 0.01, "risk": 0.01, "pca": 3}
    unbroken = playmill.train(game, out=tmp_path, learning_rate=0.03, **EVERY_PART, **sizes, **extras, **QUICK)
    assert unbroken.evaluation.episode_return.low > metric_rows(tmp_path)[0]["episode/return"] + 3

    shutil.copy(checkpoints / "step-000000005120.safetensors", checkpoints / "latest.safetensors")
    resumed = playmill.resume(tmp_path, on=game, quiet=True)
    assert (resumed.weights_sha256, resumed.evaluation) == (unbroken.weights_sha256, unbroken.evaluation)

    session = onnxruntime.InferenceSession(playmill.export(tmp_path, tmp_path / "policy.onnx").file)
    policy = playmill.load(tmp_path)
    for count in (1, 20):
        envs, ours, theirs = started(game, count), policy.new_memory(count), policy.new_memory(count)
        for _ in range(9):
            envs.sample_actions()
            inputs = {"observation": envs.observations, "mask": envs.masks, "memory": theirs}
            *actions, theirs = session.run(None, inputs)
            for action, expected in zip(
                actions, policy.act(inputs["observation"], inputs["mask"], memory=ours).values(), strict=True
            ):
                np.testing.assert_allclose(action, expected, atol=1e-4)
            np.testing.assert_allclose(theirs, ours, atol=1e-4)
            envs.step()
            ours[envs.outcomes != 0] = theirs[envs.outcomes != 0] = 0
    with pytest.raises(InputError, match="new_memory"):
        policy.act(envs.observations)


def test_ones_own_module_learns_and_runs_only_when_named(train):
    run = train("probes", architecture=Tiny, total_timesteps=10_000, learning_rate=0.02)
    assert run.evaluation.success.mean == 1
    for use in (playmill.evaluate, playmill.load, playmill.resume):
        with pytest.raises(InputError, match="never runs code by itself"):
            use(run.run)
    assert playmill.evaluate(run.run, architecture="support.networks:Tiny", episodes=500) == run.evaluation
    assert playmill.resume(run.run, architecture=Tiny, total_timesteps=11_000, quiet=True).steps > run.steps


@pytest.mark.parametrize(
    ("settings", "hidden", "learner"),
    [
        ({"architecture": "baseline"}, (256, 256, 128), "fused"),
        ({"architecture": "attention", "hidden": [9]}, (9,), "torch"),
        ({"architecture": "recurrent"}, (64,), "torch"),
        (
            {"preset": "small-gpu", "num_envs": 2, "num_steps": 4, "num_minibatches": 1, "eval_episodes": 2},
            (512, 512, 384, 256, 256),
            "torch",
        ),
    ],
    ids=str,
)
def test_a_named_architecture_replaces_the_presets_network(train, settings, hidden, learner):
    run = train("probes", **{"total_timesteps": 1, "num_envs": 8, "final_episodes": 2} | settings)
    assert (read_checkpoint(run.run / "checkpoints" / "latest.safetensors").model.architecture.hidden, run.learner) == (
        hidden,
        learner,
    )


def test_a_config_file_outranks_a_named_architecture(train, tmp_path):
    (config := tmp_path / "mine.toml").write_text("hidden = [7]\nlearning-rate = 0.02\n")
    run = train("probes", config=config, architecture="baseline", total_timesteps=1, final_episodes=0).run
    settings = read_checkpoint(run / "checkpoints" / "latest.safetensors").training["settings"]
    assert (settings["hidden"], settings["learning_rate"], settings["activation"]) == ([7], 0.02, "relu")


@pytest.mark.parametrize("env", ["zoo:Leavers", "zoo:BatchedWalk"])
def test_memory_works_where_rows_idle_and_whoever_steps_them(train, env):
    settings = {
        "memory": "gru",
        "memory_size": 4,
        "frames": 2,
        "auxiliary": ["death"],
        "hidden": [4],
        "update_epochs": 1,
    }
    sizes = {"total_timesteps": 600, "num_envs": 12, "num_steps": 16, "num_minibatches": 1, "final_episodes": 20}
    alone, helped = (train(env, workers=workers, **settings, **sizes) for workers in (0, 2))
    assert (alone.weights_sha256, alone.evaluation) == (helped.weights_sha256, helped.evaluation)
    assert max(row["losses/approx_kl"] for row in metric_rows(alone.run)) < 1e-9
