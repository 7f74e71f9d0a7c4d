"""The default observation: the ninja, the tiles and entities around it, where each move leads, and the route ahead."""

import math

from playmill import kit
from playmill.games.npp.clock import frames_left
from playmill.games.npp.moves import NUM_MOVES
from playmill.games.npp.navigation.distance_field import cost_from
from playmill.games.npp.observations import arcs, common, entities, surroundings, threats
from playmill.games.npp.state import NppState
from playmill.games.npp.tables import LevelTables, get_leg
from playmill.kit.lowlevel import compiled_as, stack_record
from playmill.kit.typing import Field

_CLOCK_WARNING_FRAMES = 1200  # the clock is shown from this many frames before its end
_STALLED_FRAMES = 120


class _Scratch(kit.Record):
    forecast: arcs.Forecast
    nearest: entities.NearestEntities


_SCRATCH_DTYPE = kit.dtype_of(_Scratch)


def fields(num_objectives: int) -> dict[str, Field]:
    """Return the default fields, with this many rows in the set of subgoals."""
    sizes = {
        "ninja": common.NINJA_SIZE,
        "rays": surroundings.RAYS_SIZE,
        "tiles": surroundings.PATCH_SIZE,
        "arcs": NUM_MOVES * arcs.ROW_SIZE,
        "dangers": NUM_MOVES * threats.ROW_SIZE,
        "route": common.ROUTE_SIZE,
        "gap": surroundings.GAP_SIZE,
        "hazards": entities.NUM_SECTORS,
        "hazard_map": entities.MAP_SIZE,
        "entities": entities.NUM_ROWS * entities.ROW_SIZE,
        "timers": 3,
        "time_left": 1,
    }
    return common.make_fields(sizes, num_objectives)


@kit.rule
def _observe(state: NppState, tables: LevelTables, out: kit.Observation, scratch: _Scratch) -> None:
    ninja = state.ninja
    level = tables.maps[state.level]
    leg = get_leg(tables, level, state.leg)
    distances = tables.wall_distances[state.level]
    cost, node = cost_from(leg, ninja.x, ninja.y)
    common.observe_ninja(ninja, out.ninja)
    surroundings.observe_rays(distances, ninja, out.rays)
    surroundings.observe_tiles(distances, ninja, out.tiles)

    forecast = scratch.forecast
    if level.has_platforms:
        arcs.collect_platforms(state, tables, level, forecast)
        surroundings.add_platforms(forecast, ninja, out.tiles)
    arcs.observe_arcs(state, tables, level, distances, forecast, cost, out.arcs)
    entities.observe_entities(state, tables, level, scratch.nearest, forecast, out)
    threats.observe_dangers(forecast, out.dangers)

    if level.num_legs:
        common.observe_route(state, tables, level, leg, cost, node, out.route)
        surroundings.observe_gap(distances, leg, node, ninja, out.gap)
    _observe_timers(state, tables, out.timers)
    out.time_left[0] = 1 - state.frame / tables.max_frames
    common.observe_subgoals(state, tables, level, out)


@compiled_as(lambda state, tables, out: _observe(state, tables, out, stack_record(_SCRATCH_DTYPE)))
def observe(state: NppState, tables: LevelTables, out: kit.Observation) -> None:
    """Fill the fields that `fields` declares."""
    _observe(state, tables, out, kit.records(_Scratch, 1)[0])


@kit.rule
def _observe_timers(state: NppState, tables: LevelTables, out: kit.Array[float]) -> None:
    """Write how nearly the clock has run out, and two slow waves while the ninja makes no progress.

    Without the waves, a greedy policy would see the same on each failed attempt, and repeat it until the end.
    """
    out[0] = max(1 - frames_left(state, tables) / _CLOCK_WARNING_FRAMES, 0.0)
    if state.stalled > _STALLED_FRAMES:
        out[1] = math.sin(state.frame / 23)
        out[2] = math.sin(state.frame / 61)
