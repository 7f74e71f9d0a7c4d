"""The generator, routes, solving, and what training and evaluation play."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import playmill
from playmill.algorithms.demonstrations import gather
from playmill.games.npp import level as kinds
from playmill.games.npp.arcade import NinjaArcade
from playmill.games.npp.building import build_tables, lay_out
from playmill.games.npp.files import read_levels
from playmill.games.npp.formats import level_file
from playmill.games.npp.generator.catalog import TEST_LEVELS, generated
from playmill.games.npp.generator.proving import is_for_testing
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.generator.stock import stocked
from playmill.games.npp.playing import bare_game, replay_levels, solve_levels
from playmill.games.npp.rules import INPUTS
from playmill.games.npp.world import cell_x, cell_y
from playmill.kit.single_env import SingleEnv
from playmill.training.config import Config
from support import build, command, command_json, started
from support.ninjas import at, level_of, play

TINY = {"total_timesteps": 2000, "num_envs": 16, "hidden": [8], "final_episodes": 6, "quiet": True}


def write(folder, **pictures):
    folder.mkdir()
    for name, picture in pictures.items():
        (folder / name).write_bytes(level_file(level_of(picture, title=name)))
    return str(folder)


def test_generated_levels_are_won_by_their_proofs_and_never_change():
    """Stored runs name these levels only by the game's version."""
    tested, digest = build("npp", patience=None), hashlib.sha256()
    for game, count in ((tested, TEST_LEVELS), (tested.for_training, 1000)):
        shown = gather(game, Config(demonstrations="replays", demonstration_count=count), threads=1)
        assert shown.cases.tolist() == list(range(count))
        digest.update(np.asarray(game.tables.entities).tobytes() + game.tables.maps.cells.tile.tobytes())
    assert (tested.version, digest.hexdigest()[:16]) == (1, "1b3a28148d2dee3b")


def test_the_sets_are_disjoint_even_and_varied():
    (stages, tested), (_, trained) = (zip(*generated(list(STAGES), each, 1008), strict=True) for each in (True, False))
    assert all(map(is_for_testing, tested))
    assert not any(map(is_for_testing, trained))
    assert stages == tuple(STAGES) * 112
    assert len({each.digest for each in tested}) == 1008
    assert {each.count(kinds.LOCKED_DOOR) for each in tested} == set(range(17))
    assert {kind for each in trained for kind in each.records[:, 0]} == set(range(29)) - kinds.UNMODELLED


def test_levels_from_the_cache_are_those_that_the_generator_makes():
    stages, made = zip(*generated(("doors", "mixed"), False, 9), strict=True)
    for _ in range(2):
        levels, names, laid_out = stocked(("doors", "mixed"), False, 9)
        assert tuple(names) == stages
        np.testing.assert_equal(list(map(vars, levels)), list(map(vars, made)))
        assert [each.tobytes() for each in laid_out] == [each.tobytes() for each in lay_out(made)]


def subgoals(level):
    tables = build_tables([level])
    targets = [tables.entities[leg.target] for leg in tables.legs[: tables.maps[0].legs]]
    return [(kinds.NAMES[each.kind], each.x // 24 - 1) for each in targets]


def test_the_route_fetches_only_the_keys_that_it_needs():
    def lock(door, key):
        return (kinds.LOCKED_DOOR, *at(door, 0, 2)), (kinds.LOCKED_SWITCH, *at(key, 0))

    level = level_of("......n.......s.e......", *lock(10, 0), *lock(2, 8), *lock(19, 4))
    assert subgoals(level) == [("locked_door", 8), ("locked_door", 0), ("exit_switch", 14), ("exit", 16)]
    many = level_of("n" + "." * 39 + "se", *(each for door in range(1, 40) for each in lock(door, door)))
    assert subgoals(many)[:-2] == [("locked_door", door) for door in range(1, 40)]
    assert play(many, next(solve_levels([many], 60))[0]).outcome == "win"


def test_the_mask_forbids_only_what_does_nothing():
    rng, level = np.random.default_rng(0), level_of("|".join(["....."] * 6 + ["n.../"]))
    moves, masked, forbidden = rng.integers(6, size=1500).repeat(rng.integers(1, 12, 1500)), [], False
    envs = started(bare_game(build_tables([level])), 1)
    for move in moves:
        envs.sample_actions()
        forbidden = move >= 3 and (forbidden or not envs.masks[0, move])  # until the button is let go
        envs.actions[0] = move - 3 * forbidden
        masked.append(move - 3 * forbidden)
        envs.step()
    inputs = [bytes(INPUTS[each] for each in some) for some in (moves, masked)]
    assert inputs[0] != inputs[1]
    assert play(level, inputs[0]).trace == play(level, inputs[1]).trace


def test_rays_arcs_and_sectors_show_the_surroundings():
    rows = ["......."] * 3 + ["*......", ".......", "..n.*..", "......."]
    solo = SingleEnv(bare_game(build_tables([level_of("|".join(rows), (kinds.MINE, *at(6, 5)))])), ["reset", "observe"])
    solo.reset(case=0)
    ninja = solo.state.ninja
    ninja.x, ninja.vx, ninja.airborne = ninja.x + 1, 1.5, True
    seen = solo.observe()
    assert 80 / seen["rays"][:16:4] - 30 == pytest.approx([107, 36, 61, 132], abs=1e-3)  # right, down, left and up
    assert np.flatnonzero(seen["hazards"]).tolist() == [0, 10]
    nearness = 60 / (47 - 10 - 4 + 25) - 0.35  # of the nearer mine on the right
    assert [seen["hazards"][0], *seen["entities"][:3]] == pytest.approx([nearness] * 3 + [0], abs=1e-5)
    steps, _, danger, _ = seen["arcs"].reshape(6, 4).T
    assert steps[0] * 16 == 5  # a fall of 30 px takes about 30 frames
    assert danger[2] > danger[1]


def test_an_arc_sees_where_a_drone_will_be():
    def dangers(heading):
        level = level_of("." * 9 + "|" + "n" + "." * 8, (kinds.ZAP_DRONE, *at(2, 1)))
        solo = SingleEnv(bare_game(build_tables([level])), ["reset", "observe"])
        solo.reset(case=0)
        solo.state.bodies[0].vx = heading * 8 / 7
        return solo.observe()["arcs"][2::4]

    assert dangers(0)[2] > 1  # running into it
    assert dangers(0)[1] == dangers(10)[2] == 0  # running away, and being outrun


@given(st.integers(-2, 46), st.sampled_from([-np.inf, 0, np.inf]), st.floats(-24, 24))
def test_a_places_cell_is_that_of_a_division(cell, toward, shift):
    for place in (np.nextafter(24.0 * cell, toward), 24 * cell + shift):
        assert (cell_x(place), cell_y(place)) == tuple(min(max(int(place / 24), 0), last) for last in (43, 24))


def test_pictures_and_the_graph_show_the_level(tmp_path):
    levels = write(tmp_path / "levels", hall="....|n*se")
    solo = SingleEnv(
        build("npp", levels=levels, local_picture=True, level_picture=True, graph=True), ["reset", "observe"]
    )
    solo.reset(case=0)
    seen = solo.observe()
    solids, hazards, goals, _, ninja = seen["level_picture"]
    assert (solids == 0).sum() == 8 * 4
    assert [np.argwhere(each).tolist() for each in (hazards, goals, ninja)] == [[[5, 5]], [[5, 7]], [[5, 3]]]
    assert np.argwhere(seen["local_picture"][1]).tolist() == [[21, 25]]
    assert (seen["graph_nodes_present"].sum(), seen["graph_edges_present"].sum()) == (8, 20)
    assert (seen["objectives_present"].tolist(), seen["next_subgoal"][0]) == ([1, 1, 0, 0], 1)


def test_evaluation_plays_each_test_level_equally_often_and_training_none(tmp_path):
    tests = write(tmp_path / "tests", near="nse", walled="n#se", far="n.s.e")
    levels = write(tmp_path / "levels", far="n.s.e", other="e.s.n")
    settings = {"levels": levels, "test_levels": tests, "max_frames": 2000}
    assert playmill.evaluate("npp@trained", game_settings=settings, episodes=30).success.mean == 2 / 3
    run = playmill.train("npp", out=tmp_path / "run", game_settings=settings, **TINY).run
    assert build("npp", **settings).for_training.cases == 1

    before = playmill.evaluate(run, episodes=3)
    for folder in (tests, levels):
        shutil.rmtree(folder)
    assert playmill.evaluate(run, episodes=3) == before
    assert playmill.resume(run, total_timesteps=4000, quiet=True).steps >= 4000


def test_the_shipped_policy_finishes_unseen_levels():
    assert playmill.evaluate("npp@trained", episodes=TEST_LEVELS, max_steps=4000).success.mean >= 0.9


def test_solve_wins_real_levels_and_shortens(oracles):
    levels = read_levels(oracles / "npp" / "files" / "intro.pack")[:4]
    found = [inputs for inputs, _ in solve_levels(levels, 60)]
    assert [play(*each).outcome for each in zip(levels, found, strict=True)] == ["win"] * 4


def test_generated_files_are_solved_and_replayed_by_the_commands(tmp_path):
    assert command("npp", "generate", tmp_path / "new", "--stage=doors", "--count=2", "--replays").returncode == 0
    levels = read_levels(tmp_path / "new")
    assert [each.outcome for each in replay_levels(levels)] == ["win", "win"]
    told = command_json("npp", "solve", tmp_path / "new", "--index=2", "--seconds=60", "--out", tmp_path / "a.replay")
    again = command_json("npp", "replay", tmp_path / "a.replay")
    assert (again["outcome"], again["final_frame"]) == ("win", len(told["inputs"]))
    assert len(told["inputs"]) < 0.8 * len(levels[1].inputs)
    for words, *line in [("there already", "--out", tmp_path / "a.replay", "--index=1"), ("index", "--index=3")]:
        done = command("npp", "solve", tmp_path / "new", *line)
        assert (done.returncode, words in done.stderr) == (2, True)
    walled = command("npp", "solve", write(tmp_path / "walled", a="n#se"), "--seconds=0.2", "--json")
    assert json.loads(walled.stdout)["solved"] is False


def test_the_keyboard_plays_and_the_agents_wins_are_not_yours(tmp_path):
    game = build("npp", levels=write(tmp_path / "levels", a="n$s.e", b="e.s.n"))
    arcade = game.arcade(playmill.load("npp@trained").act, 0)
    assert isinstance(arcade, NinjaArcade)
    for keys in [{"right"}] * 130 + [{"t"}] + [set()] * 600:
        arcade.tick(keys)
    assert (arcade.summary()["finished"], arcade.summary()["gold"]) == (1, 1)


@pytest.mark.parametrize("stage", ["jumps", "mixed"])
def test_it_is_drawn(tmp_path, stage):
    shown = playmill.watch("npp@trained", game_settings={"levels": stage}, video=tmp_path / "a.mp4", seconds=1)
    assert shown.frames > 10
