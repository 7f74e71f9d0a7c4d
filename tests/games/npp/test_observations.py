"""What the agent is given: the route, the observations and the action mask."""

import numpy as np
import pytest

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.moves import FIRST_JUMP_MOVE, INPUT_OF_MOVE
from playmill.games.npp.rules import base_game
from playmill.games.npp.solver import solve_level
from playmill.games.npp.table_builder import build_tables
from support import build, started
from support.npp import at, level_of, play, write_levels


def env_of(game):
    env = kit.SingleEnv(game, ["reset", "observe"])
    env.reset(case=0)
    return env


def locked_door(door_column, switch_column):
    return (kinds.LOCKED_DOOR, *at(door_column, 0, 2)), (kinds.LOCKED_SWITCH, *at(switch_column, 0))


def subgoals(level):
    """Return the kind and column of each subgoal on a level's route."""
    tables = build_tables([level])
    targets = [tables.entities[leg.target] for leg in tables.legs[: tables.maps[0].num_legs]]
    return [(kinds.NAMES[target.kind], target.x // 24 - 1) for target in targets]


def test_the_route_visits_only_the_switches_that_it_needs():
    level = level_of("......n.......s.e......", *locked_door(10, 0), *locked_door(2, 8), *locked_door(19, 4))
    assert subgoals(level) == [("locked_door", 8), ("locked_door", 0), ("exit_switch", 14), ("exit", 16)]


@pytest.mark.slow
def test_the_route_guides_search_through_many_doors():
    columns = range(1, 40)
    level = level_of("n" + "." * 39 + "se", *(record for column in columns for record in locked_door(column, column)))
    assert subgoals(level)[:-2] == [("locked_door", column) for column in columns]
    solution, _ = solve_level(level, 60, uses_policy=False)
    assert play(level, solution.inputs).outcome == "win"


def test_the_mask_forbids_only_jumps_that_do_nothing():
    rng = np.random.default_rng(0)
    level = level_of("|".join(["....."] * 6 + ["n.../"]))
    moves = rng.integers(6, size=500).repeat(rng.integers(1, 12, 500))
    envs = started(base_game(build_tables([level])), 1)
    legal_moves = []
    is_forbidden = False
    for move in moves:
        envs.sample_actions()  # which computes the mask
        # A forbidden jump stays replaced until the button is released, or else it would be a new press.
        is_forbidden = move >= FIRST_JUMP_MOVE and (is_forbidden or not envs.masks[0, move])
        legal_moves.append(move - FIRST_JUMP_MOVE if is_forbidden else move)
        envs.actions[0] = legal_moves[-1]
        envs.step()
    inputs = bytes(INPUT_OF_MOVE[move] for move in moves)
    legal_inputs = bytes(INPUT_OF_MOVE[move] for move in legal_moves)
    assert inputs != legal_inputs
    assert play(level, inputs).trace == play(level, legal_inputs).trace


def test_rays_arcs_and_sectors_show_the_surroundings():
    rows = ["......."] * 3 + ["*......", ".......", "..n.*..", "......."]
    env = env_of(base_game(build_tables([level_of("|".join(rows), (kinds.MINE, *at(6, 5)))])))
    env.state.ninja.vx = 1.5
    env.state.ninja.airborne = True
    observation = env.observe()

    distances = 60 / observation["rays"][:12:3] - 30  # right, down, left and up
    assert distances == pytest.approx([108, 36, 60, 132], abs=3)
    assert np.flatnonzero(observation["hazards"]).tolist() == [0, 10]
    assert observation["hazards"][0] == pytest.approx(50 / (48 - 10 - 4 + 20) - 0.4)  # of the nearer mine on the right
    nearness = 80 / (48 + 30) - 0.3
    assert observation["entities"][:3] == pytest.approx([nearness, nearness, 0], abs=1e-5)
    steps_to_landing = 8 / observation["arcs"][0] - 5
    assert 5 * steps_to_landing == pytest.approx(30)  # a fall of 26 px takes about 30 frames


def test_the_compiled_observation_equals_the_plain_python_one():
    """The compiled rule has its scratch space on the stack, where nothing may be left from the call before."""
    enemies = [(kind, *at(4 + index, 1)) for index, kind in enumerate(sorted(kinds.IGNORABLE))]
    game = base_game(build_tables([level_of("|".join(["." * 14] * 3 + ["n..*......se.."]), *enemies)]))
    compiled, plain = (started(game, 1, mode=mode) for mode in ("checked", "plain"))
    for _ in range(5):
        for envs in (compiled, plain):
            envs.step([[2]])
        assert compiled.observations == pytest.approx(plain.observations, abs=1e-5)


def foresees_death(*records, frames=0):
    """Return whether staying, running left and running right each look fatal, after the ninja has waited."""
    env = kit.SingleEnv(
        base_game(build_tables([level_of("|".join(["." * 15] * 5 + [7 * "." + "n" + 7 * "."]), *records)]))
    )
    env.reset(case=0)
    for _ in range(frames):
        assert env.step(0) == kit.ONGOING
    return (env.observe()["dangers"].reshape(6, -1)[:3, -1] > 0).tolist()


@pytest.mark.parametrize(
    ("record", "frames", "expected"),
    [
        ((kinds.MINE, *at(9, 5)), 10, [False, False, True]),
        ((kinds.ZAP_DRONE, *at(10, 5), 4, 2), 10, [True, False, True]),
        ((kinds.ZAP_DRONE, *at(11, 5), 0, 2), 10, [False, False, False]),
        ((kinds.ROCKET_LAUNCHER, *at(7, 0)), 5, [False, False, False]),
        ((kinds.ROCKET_LAUNCHER, *at(7, 0)), 50, [True, False, False]),
        ((kinds.LASER_DRONE, *at(7, 0)), 5, [True, False, False]),
        ((kinds.LASER_TURRET, *at(5, 2), 2), 1, [False, True, False]),
    ],
)
def test_each_move_shows_the_threat_that_it_would_meet(record, frames, expected):
    assert foresees_death(record, frames=frames) == expected


@pytest.mark.parametrize("kind", sorted(kinds.IGNORABLE))
def test_each_enemy_in_sight_is_observed(kind):
    def observed(*records):
        env = kit.SingleEnv(base_game(build_tables([level_of("......|......|n.....", *records)])))
        env.reset(case=0)
        for _ in range(20):
            env.step(0)
        return env.observe()["entities"]

    assert not observed().any()
    assert observed((kind, *at(4, 1))).any()


@pytest.mark.slow
def test_the_first_version_observes_and_rewards_as_it_always_has():
    """Stored policies rely on these values."""
    envs = started(build("npp", version=1, clock=None, levels="mixed"), 16)
    rng = np.random.default_rng(0)
    total = reward = 0.0
    for _ in range(200):
        envs.actions[:, 0] = rng.integers(3, size=16)
        envs.step()
        total += float(envs.observations.astype(float).sum(axis=0) @ np.arange(envs.observations.shape[1]))
        reward += float(envs.rewards.sum())
    assert (total, reward) == pytest.approx((17688909.44, 2.5056875), rel=1e-5)


def test_pictures_and_the_graph_show_the_level(tmp_path):
    levels = write_levels(tmp_path / "levels", [level_of("....|n*se")])
    observation = env_of(
        build("npp", levels=levels, local_picture=True, level_picture=True, graph=True, nearby=5)
    ).observe()
    solids, hazards, goals, _, ninja = observation["level_picture"]
    assert (solids == 0).sum() == 8 * 4
    assert [np.argwhere(channel).tolist() for channel in (hazards, goals, ninja)] == [[[5, 5]], [[5, 7]], [[5, 3]]]
    assert np.argwhere(observation["local_picture"][1]).tolist() == [[21, 25]]
    assert observation["graph_nodes_present"].sum() == 8
    assert observation["graph_edges_present"].sum() == 20
    nearby = observation["nearby_ids"][observation["nearby_present"] > 0]
    assert sorted(nearby.ravel()) == [kinds.MINE, kinds.EXIT_SWITCH]
    assert observation["objectives_present"].tolist() == [1, 1, 0, 0]
    assert observation["next_subgoal"][0] == 1
