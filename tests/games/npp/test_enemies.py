"""The enemies that aim, shoot, chase or follow, against the reference's traces and rule by rule."""

import numpy as np
import pytest

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.moves import MOVE_OF_INPUT
from playmill.games.npp.rules import base_game
from playmill.games.npp.state import AIMING, CRAWLING, FIRING, FOLLOWING, IDLE, RESTING, SPINNING
from playmill.games.npp.table_builder import build_tables
from support.npp import REST, RIGHT, assert_as_in_reference, at, level_of, play, read_cases

HALL = "|".join(["." * 30] * 9 + ["n" + "." * 29])
SPLIT_HALL = "|".join(["....#" + "." * 25] * 9 + ["n...#" + "." * 25])
LEFTWARD, ALONG_WALL = 4, 2  # an orientation, and a drone's mode
SHOOTERS = [kinds.ROCKET_LAUNCHER, kinds.GAUSS_TURRET, kinds.CHAINGUN_DRONE, kinds.LASER_DRONE, kinds.LASER_TURRET]


@pytest.fixture
def reference(oracles):
    return read_cases(*sorted((oracles / "npp" / "cases-enemies").iterdir()))


def env_of(*levels):
    env = kit.SingleEnv(base_game(build_tables(levels)), ["reset", "step"])
    env.reset(case=0)
    return env


def enemy_rows(state, entities):
    """Return what the reference records of each enemy: its phase, its position or aim, and a laser turret's angle."""
    for entity_id in np.flatnonzero(np.isin(entities.kind, list(kinds.IGNORABLE))):
        entity = entities[entity_id]
        phase, body, attack = state.phases[entity_id], state.bodies[entity.body], state.attacks[entity.attack]
        yield {
            kinds.GAUSS_TURRET: [phase, attack.x, attack.y],
            kinds.LASER_TURRET: [phase, body.x, body.y, attack.angle],
            kinds.SEEKER_DRONE: [body.chase > 0, body.x, body.y],
            kinds.MINI: [phase > 0, body.x, body.y],
        }.get(entity.kind, [phase, body.x, body.y])


def test_the_ninja_fares_as_in_the_reference(reference):
    assert len(reference[0]) == 128
    assert_as_in_reference(*reference)


def test_the_enemies_move_as_in_the_reference(reference):
    cases, levels = reference
    env = env_of(*levels)
    tables = env.game.tables
    for number, (case, level) in enumerate(zip(cases, levels, strict=True)):
        env.reset(case=number)
        entities = tables.entities[tables.maps[number].entity_base :][: tables.maps[number].num_entities + 1]
        for frame, expected in case["enemies"]:
            for byte in level.inputs[env.state.frame : frame]:
                env.step(MOVE_OF_INPUT[byte])
            for row, expected_row in zip(enemy_rows(env.state, entities), expected, strict=True):
                assert list(map(float, row)) == pytest.approx(expected_row, abs=1e-6), (case["id"], frame)


@pytest.mark.parametrize("kind", [*SHOOTERS, kinds.SEEKER_DRONE, kinds.MINI])
def test_an_enemy_kills_a_ninja_in_its_sight_but_none_behind_a_wall(kind):
    enemy = (kind, *at(6, 8 if kind != kinds.SEEKER_DRONE else 9), LEFTWARD, ALONG_WALL)
    assert play(level_of(HALL, enemy), REST * 900).cause == kinds.NAMES[kind]
    assert play(level_of(SPLIT_HALL, enemy), REST * 900).outcome == "alive"


@pytest.mark.parametrize("kind", SHOOTERS)
def test_a_closed_door_stops_shots_and_beams(kind):
    enemy = (kind, *at(8, 0), LEFTWARD, ALONG_WALL)
    door = (kinds.LOCKED_DOOR, *at(3, 0, 2)), (kinds.LOCKED_SWITCH, *at(9, 0))
    assert play(level_of("n.........", enemy), REST * 600).outcome == "death"
    assert play(level_of("n.........", enemy, *door), REST * 600).outcome == "alive"


def frames_in_phases(enemy, frames):
    """Return the phases that an enemy goes through, each with its length, while it aims at an immortal ninja."""
    env = env_of(level_of(HALL, enemy))
    runs = []
    for _ in range(frames):
        env.state.ninja.mode = 0
        env.step(0)
        if not runs or runs[-1][0] != env.state.phases[1]:
            runs.append([env.state.phases[1], 0])
        runs[-1][1] += 1
    return runs


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (kinds.LASER_DRONE, [[AIMING, 46], [FIRING, 80], [RESTING, 60]]),
        (kinds.CHAINGUN_DRONE, [[AIMING, 53], [FIRING, 80], [RESTING, 90]]),
        (kinds.ROCKET_LAUNCHER, [[AIMING, 15]]),
    ],
)
def test_a_weapon_takes_its_time(kind, expected):
    runs = [run for run in frames_in_phases((kind, *at(20, 2)), 300) if run[0] != IDLE]
    assert runs[: len(expected)] == expected


def test_a_rocket_speeds_up_to_its_limit():
    env = env_of(level_of(HALL, (kinds.ROCKET_LAUNCHER, *at(28, 2))))
    speeds = []
    for _ in range(100):
        env.step(0)
        speeds.append(np.hypot(env.state.bodies[0].vx, env.state.bodies[0].vy))
    assert speeds[20] < 1
    assert max(speeds) == pytest.approx(16 / 7)


def test_a_gauss_turret_cannot_lock_on_to_a_running_ninja():
    level = level_of(HALL, (kinds.GAUSS_TURRET, *at(1, 6)))
    assert play(level, REST * 220).outcome == "death"
    assert play(level, RIGHT * 220).outcome == "alive"


def test_a_laser_turret_spins_in_the_open_and_crawls_on_a_wall():
    env = env_of(level_of(SPLIT_HALL, (kinds.LASER_TURRET, *at(9, 4)), (kinds.LASER_TURRET, *at(15, 9, 0, 2), 6)))
    assert env.state.phases[1:3].tolist() == [SPINNING, CRAWLING]
    start = env.state.bodies["x"][:2].copy()
    for _ in range(150):
        env.step(0)
    assert env.state.attacks[0].angle == pytest.approx(np.pi / 2)
    assert np.abs(env.state.bodies["x"][:2] - start) == pytest.approx([0, 150], abs=1)


def test_an_evil_ninja_sleeps_until_touched_and_then_retraces_the_path():
    level = level_of(HALL, (kinds.EVIL_NINJA, *at(2, 9)))
    assert play(level, REST * 500).outcome == "alive"
    assert play(level, RIGHT * 80 + REST * 400).cause == "evil_ninja"
    env = env_of(level)
    path = []
    for _ in range(200):
        env.step(MOVE_OF_INPUT[RIGHT[0]])
        path.append(float(env.state.ninja.x))
    assert (env.state.phases[1], env.state.bodies[0].x) == (FOLLOWING, path[-120])


def test_a_seeker_is_twice_as_fast_as_a_zap_drone_once_it_sees_the_ninja():
    def frames_to_kill(kind):
        return play(level_of("n" + "." * 30, (kind, *at(30, 0), LEFTWARD, ALONG_WALL)), REST * 900).final_frame

    assert frames_to_kill(kinds.ZAP_DRONE) / frames_to_kill(kinds.SEEKER_DRONE) == pytest.approx(2, rel=0.05)
