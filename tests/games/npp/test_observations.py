"""What the agent is given: the route, the observations and the action mask."""

import numpy as np
import pytest

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.moves import FIRST_JUMP_MOVE, INPUT_OF_MOVE
from playmill.games.npp.rules import base_game
from playmill.games.npp.solver import solve_levels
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
    inputs, _ = next(solve_levels([level], 60))
    assert play(level, inputs).outcome == "win"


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
    env.state.ninja.x += 1
    env.state.ninja.vx = 1.5
    env.state.ninja.airborne = True
    observation = env.observe()

    distances = 80 / observation["rays"][:16:4] - 30  # right, down, left and up
    assert distances == pytest.approx([107, 36, 61, 132], abs=1e-3)
    assert np.flatnonzero(observation["hazards"]).tolist() == [0, 10]
    nearness = 60 / (47 - 10 - 4 + 25) - 0.35  # of the nearer mine on the right
    assert observation["hazards"][0] == pytest.approx(nearness, abs=1e-5)
    assert observation["entities"][:3] == pytest.approx([nearness, nearness, 0], abs=1e-5)
    duration, _, danger, _ = observation["arcs"].reshape(6, 4).T
    assert duration[0] * 16 == 5  # a fall of 30 px takes about 30 frames
    assert danger[2] > danger[1]


def test_an_arc_sees_where_a_drone_will_be():
    def dangers(drone_vx):
        level = level_of("." * 9 + "|" + "n" + "." * 8, (kinds.ZAP_DRONE, *at(2, 1)))
        env = env_of(base_game(build_tables([level])))
        env.state.bodies[0].vx = drone_vx
        return env.observe()["arcs"][2::4]

    left, right = 1, 2
    assert dangers(0)[right] > 1  # running into it
    assert dangers(0)[left] == 0  # running away
    assert dangers(12)[right] == 0  # being outrun


def test_pictures_and_the_graph_show_the_level(tmp_path):
    levels = write_levels(tmp_path / "levels", [level_of("....|n*se")])
    observation = env_of(build("npp", levels=levels, local_picture=True, level_picture=True, graph=True)).observe()
    solids, hazards, goals, _, ninja = observation["level_picture"]
    assert (solids == 0).sum() == 8 * 4
    assert [np.argwhere(channel).tolist() for channel in (hazards, goals, ninja)] == [[[5, 5]], [[5, 7]], [[5, 3]]]
    assert np.argwhere(observation["local_picture"][1]).tolist() == [[21, 25]]
    assert observation["graph_nodes_present"].sum() == 8
    assert observation["graph_edges_present"].sum() == 20
    assert observation["objectives_present"].tolist() == [1, 1, 0, 0]
    assert observation["next_subgoal"][0] == 1
