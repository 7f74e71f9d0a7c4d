"""An ONNX file is the whole policy."""

import subprocess
import sys

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

import playmill
from playmill import InputError
from support import command_json, started
from support.games import everything

SMALL = {
    "total_timesteps": 600,
    "num_envs": 8,
    "num_steps": 16,
    "learning_rate": 0.05,
    "final_episodes": 0,
    "quiet": True,
}


def exported(run):
    """Export a run, and return a function from the graph's inputs to its outputs, both by name."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(playmill.export(run, run / "policy.onnx").file, options)
    names = [output.name for output in session.get_outputs()]
    return lambda **inputs: dict(zip(names, session.run(None, inputs), strict=True))


@pytest.mark.parametrize(
    "settings",
    [
        {"activation": "silu", "pca": 3},
        {"architecture": "shared"},
        {"activation": "relu"},
    ],
    ids=str,
)
def test_an_mlp_plays_alike_singly_and_in_batches(tmp_path, settings):
    playmill.train(everything(), out=tmp_path, **SMALL, **settings)
    play = exported(tmp_path)
    policy = playmill.load(tmp_path)
    envs = started(everything(), 50)
    envs.play_randomly(3)
    envs.sample_actions()
    for rows in (slice(1), slice(None)):
        observations = envs.observations[rows]
        masks = envs.masks[rows]
        actions = play(observation=observations, mask=masks)
        for part, expected in policy.act(observations, masks).items():
            np.testing.assert_allclose(actions[f"action_{part}"], expected, atol=1e-4)


class NestedSpacesEnv(gymnasium.Env):
    """An env with offsets, an image, whole and bounded numbers, and a mask in its info."""

    observation_space = spaces.Dict(
        level=spaces.Discrete(19, start=2),
        near=spaces.Box(990, 1010, (2,), np.float64),
        pair=spaces.Tuple([spaces.MultiDiscrete([3, 5], start=[-1, 4]), spaces.MultiBinary(2)]),
        sight=spaces.Box(0, 255, (5, 4, 3), np.uint8),
    )
    action_space = spaces.Dict(
        count=spaces.Box(-3, 7, (1,), np.int32),
        move=spaces.Discrete(3, start=-1),
        push=spaces.Box(np.float32([-2, 0]), np.float32([2, np.inf])),
        toggles=spaces.MultiBinary(2),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        observation, *_, info = self.step(None)
        return observation, info

    def step(self, action):
        mask = np.ones(7, np.bool_)
        mask[self.np_random.integers(7)] = False
        return (
            self.observation_space.sample(),
            self.np_random.normal(),
            self.np_random.random() < 0.1,
            False,
            {"action_mask": mask},
        )


def test_a_python_envs_own_values_go_in_and_come_out(tmp_path):
    playmill.train(NestedSpacesEnv, out=tmp_path, workers=0, **SMALL)
    play = exported(tmp_path)
    policy = playmill.load(tmp_path)
    env = NestedSpacesEnv()
    seen = set()
    for seed in range(40):
        observation, info = env.reset(seed=seed)
        given = {
            **{key: observation[key] for key in ("level", "near", "sight")},
            "pair_0": observation["pair"][0],
            "pair_1": observation["pair"][1],
        }
        outputs = play(
            **{f"observation_{key}": np.asarray(value)[None] for key, value in given.items()},
            mask=info["action_mask"][None],
        )
        action = {name.removeprefix("action_"): value[0] for name, value in outputs.items()}
        assert action in env.action_space
        for part, expected in policy.act(observation, info["action_mask"]).items():
            np.testing.assert_allclose(action[part], expected, atol=1e-4)
        seen.add(int(action["move"]))
    assert len(seen) > 1


@pytest.mark.slow
def test_an_mlp_is_exported_without_pytorch_and_without_a_needless_mask(tmp_path):
    playmill.train("cartpole", out=tmp_path / "run", **SMALL)
    script = "import sys; sys.modules['torch'] = None; import playmill; playmill.export('run', 'a.onnx')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    result = command_json("export", "run", "--out", "b.onnx", cwd=tmp_path)
    assert (result["inputs"], list(result["outputs"])) == (
        {"observation": {"shape": [4], "type": "float32"}},
        ["action"],
    )
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


@pytest.mark.parametrize(
    ("policy", "out", "message"),
    [("cartpole@random", "a.onnx", "no weights"), ("asteroids@trained", "latest.safetensors", "ends in .onnx")],
)
def test_bad_requests_are_refused(tmp_path, policy, out, message):
    with pytest.raises(InputError, match=message):
        playmill.export(policy, tmp_path / out)


def test_only_an_earlier_export_is_replaced(tmp_path):
    first, second = (playmill.train("cartpole", out=tmp_path / str(seed), seed=seed, **SMALL).run for seed in (1, 2))
    earlier = playmill.export(first, tmp_path / "ours.onnx").file.read_bytes()
    assert playmill.export(second, tmp_path / "ours.onnx").file.read_bytes() != earlier

    foreign = earlier.replace(b"playmill", b"stranger")
    (tmp_path / "theirs.onnx").write_bytes(foreign)
    with pytest.raises(InputError, match="already exists"):
        playmill.export(second, tmp_path / "theirs.onnx")
    assert (tmp_path / "theirs.onnx").read_bytes() == foreign
