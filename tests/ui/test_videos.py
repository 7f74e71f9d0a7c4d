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
from playmill.envs.registry import registered_names
from playmill.search.lookahead import Manner
from playmill.ui.viewer.canvas import PygameCanvas
from playmill.ui.viewer.scenes import open_scene
from playmill.ui.viewer.thoughts import Thinker
from support import build, command, command_json, spec_of, trainer_for
from support.games import everything

NO_DISPLAY = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and "SDL" not in name}


@pytest.fixture
def plain_pygame(monkeypatch):
    """Leaves of `pygame.draw` what pygame 2.6 has. Its `aaline` takes no width, and it has no `aacircle`."""
    names = ("aalines", "arc", "circle", "ellipse", "line", "lines", "polygon", "rect")
    draw, aaline = types.SimpleNamespace(**{name: getattr(pygame.draw, name) for name in names}), pygame.draw.aaline
    draw.aaline = lambda surface, color, start, end, blend=1: aaline(surface, color, start, end)
    monkeypatch.setattr(pygame, "draw", draw)


def decoded(path):
    reader = imageio_ffmpeg.read_frames(str(path))
    width, height = next(reader)["size"]
    return np.array([np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in reader])


def changes_in_the_scene(frames):
    """Pixels that differ clearly between the first frame and a later one. The panel's counters are left out."""
    scenes = frames[:, :, : frames.shape[2] * 3 // 4].astype(np.int16)
    return max((abs(scene - scenes[0]) > 40).any(axis=2).sum() for scene in scenes[::-3])


@pytest.mark.parametrize(("name", "size"), [("a b.mp4", (60, 720, 1280)), ("-a.GIF", (40, 360, 640))])
def test_a_video_needs_no_display_decodes_and_moves(tmp_path, name, size):
    result = command_json("watch", "asteroids@trained", f"--video={name}", "--seconds", 2, cwd=tmp_path, env=NO_DISPLAY)
    frames = decoded(tmp_path / name)
    assert frames.shape[:3] == size
    assert (result["frames"], result["steps"]) == (size[0], pytest.approx(120, abs=3))
    assert changes_in_the_scene(frames) > 500
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("game", [*registered_names(), "gym:CartPole-v1", "gym:FrozenLake-v1", zoo.Leavers, zoo.walks])
@pytest.mark.usefixtures("plain_pygame")
def test_every_kind_of_game_can_be_watched(tmp_path, game):
    playmill.watch("any@random", on=game, video=tmp_path / "a.mp4", seconds=0.5, speed=4, width=480)
    assert changes_in_the_scene(decoded(tmp_path / "a.mp4")) > 10


@pytest.mark.parametrize("policy", ["asteroids@trained", "poe2@scripted", "gym:CartPole-v1@random"])
def test_the_episodes_are_those_of_an_evaluation_and_are_shown_to_their_end(tmp_path, policy):
    viewing = playmill.watch(policy, video=tmp_path / "a.gif", episodes=3, seed=5, speed=200, width=160)
    evaluation = playmill.evaluate(policy, episodes=3, seed=5)
    assert (viewing.episodes, viewing.steps) == (3, round(3 * evaluation.length.mean))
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
    assert pygame.surfarray.array_red(surface).sum() / 255 / 2**2 == pytest.approx(area, rel=0.15)


def test_a_video_keeps_its_colours_and_the_games_notes(tmp_path):
    def draw(canvas, moments):
        canvas.rect((0, 0), (100, 100), (220, 120, 20))

    game = dataclasses.replace(build("cartpole"), drawing=kit.Drawing(draw, 100, 100, 30), notes=["No wind."])
    viewing = playmill.watch("any@random", on=game, video=tmp_path / "a.mp4", seconds=0.1, width=160)
    assert viewing.to_json()["notes"] == ["No wind."]
    assert decoded(tmp_path / "a.mp4")[0, 45, 60] == pytest.approx([220, 120, 20], abs=10)


def test_a_drawing_gets_the_final_state_and_each_action():
    seen = []
    drawing = playmill.kit.Drawing(lambda canvas, moments: seen.extend(moments), 1, 1, 1, memory=10**4)
    game = build("poe2")
    scene = open_scene(spec_of(dataclasses.replace(game, drawing=drawing)), 10**4)
    scene.begin(np.uint64(1), 0)
    scene.envs.scripted_actions()
    while not scene.step():
        scene.envs.scripted_actions()
    scene.draw(PygameCanvas(pygame.Surface((9, 9)), 9, 9), (9, 9))
    assert (seen[0].action, seen[-1].outcome, seen[-1].state.rarity) == (None, playmill.kit.SUCCESS, 2)
    prices = [game.tables.uses[moment.action.use].price for moment in seen[1:]]
    assert sum(prices) == pytest.approx(seen[-1].state.spent) == -scene.earned


def test_the_panel_shows_the_policys_own_chances_and_value():
    game = everything()
    trainer = trainer_for(game, learning_rate=0.02)
    trainer.iterate()
    scene, policy = open_scene(spec_of(game), 100), Policy(trainer.current_model())
    scene.begin(np.uint64(1), 0)
    thinker = Thinker(scene.envs, trainer.model, Manner())
    thinker.choose()
    thought, observation, mask = thinker.thought(), scene.envs.observations[0], scene.envs.masks[0]
    assert thought.value == pytest.approx(policy.value(observation))
    draws = policy.act(np.tile(observation, (20_000, 1)), mask, rng=np.random.default_rng(0))
    for option in thought.slots["small"]:
        assert option.chance == pytest.approx((draws["small"] == int(option.label)).mean(), abs=0.015)
    assert [option.label for option in thought.slots["big"] if option.chosen] == [
        str(policy.act(observation, mask)["big"])
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize("arguments", [["watch", "asteroids@trained"], ["play", "asteroids"]])
def test_with_no_display_it_says_so_and_suggests_a_video(arguments):
    done = command(*arguments, env=NO_DISPLAY)
    assert done.returncode == 2
    assert "There is no display" in done.stderr
    assert "--video" in done.stderr


def test_bad_input_is_refused_and_a_failure_leaves_the_old_file(tmp_path):
    for options, words in [({"video": "a.avi"}, r"\.mp4 or \.gif"), ({"speed": 0}, "speed"), ({"width": 9}, "width")]:
        with pytest.raises(InputError, match=words):
            playmill.watch("asteroids@trained", **options)
    with pytest.raises(InputError, match="No trained policy ships with probes"):
        playmill.watch("probes@trained")
    with pytest.raises(InputError, match="cannot be played from the keyboard"):
        playmill.play("probes")

    playmill.watch("cartpole@random", video=tmp_path / "a.gif", seconds=0.01, width=160)
    old = (tmp_path / "a.gif").read_bytes()
    with pytest.raises(playmill.GameError, match="own words"):
        playmill.watch("any@random", on=zoo.Failing, game_settings={"how": "raises", "at": 3}, video=tmp_path / "a.gif")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_a_video_replaces_only_one_of_playmills_own(tmp_path, name):
    path = tmp_path / name
    for seconds in (0.01, 0.1):
        viewing = playmill.watch("cartpole@random", video=path, seconds=seconds, width=160)
    assert len(decoded(path)) >= viewing.frames > 1

    holiday = path.read_bytes().replace(b"playmill", b"a camera")
    path.write_bytes(holiday)
    with pytest.raises(InputError, match="already exists"):
        playmill.watch("cartpole@random", video=path)
    assert path.read_bytes() == holiday


def test_a_half_uninstalled_pygame_is_refused_with_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "pygame").mkdir()
    monkeypatch.delitem(sys.modules, "pygame")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    with pytest.raises(InputError, match="force-reinstall pygame-ce"):
        playmill.watch("cartpole@random")
