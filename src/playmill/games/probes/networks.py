"""Probes of the parts of a network. A perceptron cannot learn them, or not nearly as soon."""

import functools
from typing import Annotated

from playmill import kit

ANSWERS, DELAY = 3, 6
ROWS = 16
NODES = 8
PATIENCE, SLOW_STEPS = 8, 3
QUICK, SLOW = range(2)
QUICK_PAY, SLOW_PAY = 1.0, 6.0


class Puzzle(kit.Record):
    steps: kit.i32
    answer: kit.i32
    count: kit.i32
    order: Annotated[kit.Array[kit.i32], ROWS]
    sizes: Annotated[kit.Array[kit.f32], ROWS]
    rng: kit.Rng


# A player that remembers and counts what it was shown knows all of a puzzle.
_puzzle_game = functools.partial(kit.Game, state=Puzzle, perfect_information=True)


@kit.rule
def judge(state: Puzzle, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    reward.score += action.answer == state.answer
    return kit.SUCCESS if action.answer == state.answer else kit.FAILURE


@kit.rule
def pick_cue(state: Puzzle, tables: kit.Tables) -> None:
    state.answer, state.count = kit.below(state.rng, ANSWERS), kit.below(state.rng, ANSWERS)


@kit.rule
def flash_cue(state: Puzzle, tables: kit.Tables, out: kit.Observation) -> None:
    out.cue[0] = state.answer + 1 if state.steps == 0 else 0
    out.asked[0] = state.steps == DELAY
    out.answer[0] = state.answer


@kit.rule
def bar_one(state: Puzzle, tables: kit.Tables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """While waiting, a move is barred at random. The mask tells nothing of the cue."""
    mask[state.count] = state.steps == DELAY


@kit.rule
def wait_or_answer(state: Puzzle, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    if state.steps == DELAY:
        return judge(state, tables, action, reward)
    state.steps, state.count = state.steps + 1, kit.below(state.rng, ANSWERS)
    return kit.ONGOING


def recall() -> kit.Game:
    """Repeat a cue after six steps in which the legal moves change. It needs memory."""
    return _puzzle_game(
        observation={"cue": kit.Ids(1, ANSWERS + 1), "asked": kit.Vector(1, False), "answer": kit.Target(ANSWERS)},
        action={"answer": kit.Choice(ANSWERS)},
        reset=pick_cue,
        observe=flash_cue,
        legal=bar_one,
        step=wait_or_answer,
    )


@kit.rule
def scatter(state: Puzzle, tables: kit.Tables) -> None:
    state.count = 1 + kit.below(state.rng, ROWS)
    for row in range(state.count):
        state.sizes[row] = kit.random(state.rng)
        state.answer = row if state.sizes[row] > state.sizes[state.answer] else state.answer


@kit.rule
def show_rows(state: Puzzle, tables: kit.Tables, out: kit.Observation) -> None:
    for row in range(state.count):
        out.things[row, 0], out.things_present[row] = state.sizes[row], 1


@kit.rule
def allow_rows(state: Puzzle, tables: kit.Tables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    for row in range(state.count, ROWS):
        mask[row] = False


def largest() -> kit.Game:
    """Point at the largest of 1 to 16 things. It is quick with a score for each row: --pointers answer=things."""
    observation, action = {"things": kit.Set(ROWS, 1)}, {"answer": kit.Choice(ROWS)}
    return _puzzle_game(
        observation=observation,
        action=action,
        reset=scatter,
        observe=show_rows,
        legal=allow_rows,
        step=judge,
    )


@kit.rule
def string_nodes(state: Puzzle, tables: kit.Tables) -> None:
    """A ring of nodes in a random order, with an edge of a random type from each to the next."""
    for node in range(NODES):
        state.order[node], state.sizes[node] = node, kit.below(state.rng, 2)
    kit.shuffle(state.rng, state.order, NODES)
    state.count = kit.below(state.rng, NODES)
    state.answer = int(state.sizes[(state.count + 1) % NODES])


@kit.rule
def show_ring(state: Puzzle, tables: kit.Tables, out: kit.Observation) -> None:
    out.ring_nodes[state.order[state.count], 0] = 1
    for place in range(NODES):
        node = state.order[place]
        out.ring_nodes_present[node] = out.ring_edges_present[node] = 1
        out.ring_ends[node, 0], out.ring_ends[node, 1] = node, state.order[(place + 1) % NODES]
        out.ring_types[node] = state.sizes[place]


def neighbour() -> kit.Game:
    """Follow the edge from the marked node, and name the type of the edge after it. It needs a graph encoder."""
    observation, action = {"ring": kit.Graph(NODES, 1, NODES, edge_types=2)}, {"answer": kit.Choice(2)}
    return _puzzle_game(observation=observation, action=action, reset=string_nodes, observe=show_ring, step=judge)


@kit.rule
def show_work(state: Puzzle, tables: kit.Tables, out: kit.Observation) -> None:
    out.work[0] = state.count


@kit.rule
def toil(state: Puzzle, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    state.count = state.count + 1 if action.job == SLOW else 0
    reward.score += QUICK_PAY * (action.job == QUICK) + SLOW_PAY * (state.count == SLOW_STEPS)
    state.count %= SLOW_STEPS
    return kit.ONGOING


def deadline() -> kit.Game:
    """In 8 steps, with no clock to see, do jobs that pay 1, or 6 for three steps. 14 needs --time-gate clock."""
    observation, action = {"work": kit.Ids(1, SLOW_STEPS)}, {"job": kit.Choice(["quick", "slow"])}
    return _puzzle_game(
        observation=observation,
        action=action,
        reset=idle,
        observe=show_work,
        step=toil,
        max_steps=PATIENCE,
        survival=True,
    )


@kit.rule
def idle(state: Puzzle, tables: kit.Tables) -> None:
    pass
