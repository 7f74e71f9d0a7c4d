"""The viewer without a window: its canvas, scenes and decisions, and the videos that `watch` writes."""

import dataclasses
import os
import sys
import types

import imageio_ffmpeg
import numpy as np
import pygame
import pytest

import playmill
import zoo
from playmill import InputError, kit
from playmill.agents.policy import Policy
from playmill.agents.policy_agent import PolicyAgent
from playmill.envs.registry import registered_names
from playmill.ui.viewer.canvas import PygameCanvas
from playmill.ui.viewer.decisions import DecisionMaker
from playmill.ui.viewer.scenes import make_scene
from support import build, command, command_json, probe, spec_of, trainer_for
from support.games import everything

NO_DISPLAY = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and "SDL" not in name}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture
def plain_pygame(monkeypatch):
    """Reduce `pygame.draw` to what pygame 2.6 has: no `aacircle`, and an `aaline` that takes no width."""
    names = ("aalines", "arc", "circle", "ellipse", "line", "lines", "polygon", "rect")
    draw = types.SimpleNamespace(**{name: getattr(pygame.draw, name) for name in names})
    aaline = pygame.draw.aaline
    draw.aaline = lambda surface, color, start, end, blend=1: aaline(surface, color, start, end)
    monkeypatch.setattr(pygame, "draw", draw)


def read_frames(path):
    """Return a video as an array of shape (frames, height, width, 3)."""
    reader = imageio_ffmpeg.read_frames(str(path))
    width, height = next(reader)["size"]
    return np.array([np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in reader])


def count_changed_pixels(frames):
    """Return the most pixels that differ clearly between the first frame and a later one, outside the panel."""
    scenes = frames[:, :, : frames.shape[2] * 3 // 4]
    first = scenes[0].astype(np.int16)
    return max((abs(scene - first) > 40).any(axis=2).sum() for scene in scenes[::-3])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "shape"), [("a b.mp4", (15, 720, 1280)), ("-a.GIF", (10, 360, 640))])
def test_a_video_needs_no_display_decodes_and_moves(tmp_path, name, shape):
    arguments = ["asteroids@trained", f"--video={name}", "--seconds", 0.5, "--speed", 2]
    result = command_json("watch", *arguments, cwd=tmp_path, env=NO_DISPLAY)
    frames = read_frames(tmp_path / name)
    assert frames.shape[:3] == shape
    assert result["frames"] == len(frames)
    assert result["steps"] == pytest.approx(60 * (1 - 1 / len(frames)), abs=1)  # the first frame shows the start
    assert count_changed_pixels(frames) > 500
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    "game",
    [
        *(name if name in ("asteroids", "probes") else slow(name) for name in registered_names()),
        "gym:CartPole-v1",
        slow("gym:FrozenLake-v1"),
        slow(zoo.Leavers),
        slow(zoo.walks),
    ],
)
@pytest.mark.usefixtures("plain_pygame")
def test_every_kind_of_game_can_be_watched(tmp_path, game):
    playmill.watch("any@random", on=game, video=tmp_path / "a.mp4", seconds=0.25, speed=8, width=480)
    assert count_changed_pixels(read_frames(tmp_path / "a.mp4")) > 10


@pytest.mark.parametrize("policy", ["asteroids@trained", slow("poe2@scripted"), "gym:CartPole-v1@random"])
def test_the_episodes_are_those_of_an_evaluation_and_are_shown_to_their_end(tmp_path, policy):
    viewing = playmill.watch(policy, video=tmp_path / "a.gif", episodes=3, seed=5, speed=1000, width=160)
    evaluation = playmill.evaluate(policy, episodes=3, seed=5)
    assert viewing.episodes == 3
    assert viewing.steps == round(3 * evaluation.length.mean)
    assert viewing.successes == (3 if evaluation.success else 0)


@pytest.mark.usefixtures("plain_pygame")
@pytest.mark.parametrize(
    ("shape", "arguments", "width", "area"),
    [
        ("circle", [(50, 50), 30], 0, np.pi * 30**2),
        ("circle", [(50, 50), 30], 1, np.pi * (30**2 - 29**2)),
        ("circle", [(50, 50), 30], 10, np.pi * (30**2 - 20**2)),
        ("line", [[(20, 10), (68, 74)]], 8, 8 * 80),
        ("polygon", [[(10, 10), (90, 10), (10, 70)]], 0, 80 * 60 / 2),
    ],
)
def test_a_shape_covers_its_area_with_plain_pygame(shape, arguments, width, area):
    surface = pygame.Surface((200, 200))
    getattr(PygameCanvas(surface, 100, 100), shape)(*arguments, (255, 255, 255), width)
    pixels_covered = pygame.surfarray.array_red(surface).sum() / 255
    assert pixels_covered / 2**2 == pytest.approx(area, rel=0.15)


def test_a_video_keeps_its_colours_and_the_games_notes(tmp_path):
    def draw(canvas, moments):
        canvas.rect((0, 0), (100, 100), (220, 120, 20))

    game = dataclasses.replace(build("cartpole"), drawing=kit.Drawing(draw, 100, 100, 30), notes=["No wind."])
    viewing = playmill.watch("any@random", on=game, video=tmp_path / "a.mp4", seconds=0.1, width=160)
    assert viewing.to_json()["notes"] == ["No wind."]
    assert read_frames(tmp_path / "a.mp4")[0, 45, 60] == pytest.approx([220, 120, 20], abs=10)


def test_a_drawing_gets_each_state_and_action_up_to_the_final_ones():
    seen = []
    drawing = kit.Drawing(lambda canvas, moments: seen.extend(moments), 1, 1, 1, memory=100)
    scene = make_scene(spec_of(dataclasses.replace(probe("corridor"), drawing=drawing)), step_cap=100)
    moves = [0, *[1] * 25]  # one step back, and then on to the goal at 24
    scene.reset(np.uint64(1), 0)
    for move in moves:
        scene.envs.actions[:] = move
        has_ended = scene.step()
    scene.draw(PygameCanvas(pygame.Surface((9, 9)), 9, 9), (9, 9))

    assert (has_ended, scene.success, scene.episode_return) == (True, True, 1)
    assert seen[0].action is None
    assert [moment.action.move for moment in seen[1:]] == moves
    assert [moment.state.position for moment in seen] == [0, *range(-1, 25)]
    assert seen[-1].outcome == kit.SUCCESS


def test_a_decision_shows_the_policys_own_probabilities_and_value():
    game = everything()
    trainer = trainer_for(game, learning_rate=0.02)
    trainer.iterate()
    policy = Policy(trainer.current_model())
    scene = make_scene(spec_of(game), step_cap=100)
    scene.reset(np.uint64(1), 0)
    decision = DecisionMaker(scene.envs, PolicyAgent(trainer.model)).decide()
    observation = scene.envs.observations[0]
    mask = scene.envs.masks[0]

    assert decision.value == pytest.approx(policy.value(observation))
    samples = policy.act(np.tile(observation, (20_000, 1)), mask, rng=np.random.default_rng(0))
    for option in decision.slots["small"]:
        assert option.prob == pytest.approx((samples["small"] == int(option.label)).mean(), abs=0.015)
    [chosen] = [option for option in decision.slots["big"] if option.is_chosen]
    assert int(chosen.label) == policy.act(observation, mask)["big"]


def test_the_window_shows_whole_episodes_with_sdls_dummy_driver(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    viewing = playmill.watch("cartpole@random", episodes=2, speed=64)
    assert (viewing.episodes, viewing.video) == (2, None)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize("arguments", [["watch", "asteroids@trained"], ["play", "asteroids"]])
def test_with_no_display_it_says_so_and_suggests_a_video(arguments):
    done = command(*arguments, env=NO_DISPLAY)
    assert done.returncode == 2
    assert "There is no display" in done.stderr
    assert "--video" in done.stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: playmill.watch("cartpole@random", video="a.avi"), r"\.mp4 or \.gif"),
        (lambda: playmill.watch("cartpole@random", video="a.gif", seconds=4000), "3,600 s long"),
        (lambda: playmill.watch("cartpole@random", speed=0), "speed"),
        (lambda: playmill.watch("cartpole@random", width=9), "width"),
        (lambda: playmill.watch("probes@trained"), "No trained policy ships with probes"),
        (lambda: playmill.play("probes"), "cannot be played from the keyboard"),
        (lambda: playmill.play("asteroids", seed="abc"), "seed"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_failure_leaves_the_old_video_and_nothing_else(tmp_path):
    path = tmp_path / "a.gif"
    playmill.watch("cartpole@random", video=path, seconds=0.01, width=160)
    old_video = path.read_bytes()
    with pytest.raises(playmill.GameError, match="own words"):
        playmill.watch("any@random", on=zoo.Failing, game_settings={"how": "raises", "at": 3}, video=path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [old_video]


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_a_video_replaces_only_one_that_playmill_wrote(tmp_path, name):
    path = tmp_path / name
    for seconds in (0.01, 0.1):
        viewing = playmill.watch("cartpole@random", video=path, seconds=seconds, width=160)
    assert len(read_frames(path)) >= viewing.frames > 1

    other_video = path.read_bytes().replace(b"playmill", b"a camera")
    path.write_bytes(other_video)
    with pytest.raises(InputError, match="already exists"):
        playmill.watch("cartpole@random", video=path)
    assert path.read_bytes() == other_video


def test_a_half_uninstalled_pygame_is_refused_with_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "pygame").mkdir()
    monkeypatch.delitem(sys.modules, "pygame")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    with pytest.raises(InputError, match="force-reinstall pygame-ce"):
        playmill.watch("cartpole@random")
