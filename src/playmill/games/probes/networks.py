"""Probes of the parts of a network. A plain perceptron cannot learn them, or takes far longer.

A rule that several probes share is compiled only once.
"""

import functools
from typing import Annotated

from playmill import kit

MAX_ROWS = 16


class PuzzleState(kit.Record):
    """The state of every probe in this file. Each probe's `reset` says how it uses `count`, `order` and `sizes`."""

    steps: kit.i32  # only `recall` counts them
    answer: kit.i32  # the correct option of `action.answer`
    count: kit.i32
    order: Annotated[kit.Array[kit.i32], MAX_ROWS]
    sizes: Annotated[kit.Array[kit.f32], MAX_ROWS]
    rng: kit.Rng


@kit.rule
def check_answer(state: PuzzleState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """End the episode, and pay 1 if the action is the correct answer."""
    if action.answer == state.answer:
        reward.score += 1.0
        return kit.SUCCESS
    return kit.FAILURE


# These games count as having perfect information, because an agent that remembers its observations and counts its
# steps knows the state.
_puzzle_game = functools.partial(kit.Game, state=PuzzleState, perfect_information=True)


# recall

NUM_ANSWERS = 3
DELAY_STEPS = 6


def recall() -> kit.Game:
    """Tests memory, together with masks.

    A cue is shown only at the start, and 6 steps pass in which the legal actions change. Then repeating the cue earns
    a return of 1. Without memory the best return is 1/3.
    """
    return _puzzle_game(
        observation={
            "cue": kit.Ids(1, NUM_ANSWERS + 1),  # 0 stands for no cue
            "asked": kit.Vector(1, normalize=False),
            "answer": kit.Target(NUM_ANSWERS),  # for `--auxiliary answer`; the network does not see it
        },
        action={"answer": kit.Choice(NUM_ANSWERS)},
        reset=reset_recall,
        observe=observe_recall,
        legal=mask_recall,
        step=step_recall,
    )


@kit.rule
def reset_recall(state: PuzzleState, tables: kit.Tables) -> None:
    """Sample the cue into `answer`, and the option that is illegal at this step into `count`."""
    state.answer = kit.below(state.rng, NUM_ANSWERS)
    state.count = kit.below(state.rng, NUM_ANSWERS)


@kit.rule
def observe_recall(state: PuzzleState, tables: kit.Tables, out: kit.Observation) -> None:
    out.cue[0] = state.answer + 1 if state.steps == 0 else 0
    out.asked[0] = state.steps == DELAY_STEPS
    out.answer[0] = state.answer


@kit.rule
def mask_recall(state: PuzzleState, tables: kit.Tables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Forbid one option during the delay. It is random, so the mask says nothing about the cue."""
    if state.steps != DELAY_STEPS:
        mask[state.count] = False


@kit.rule
def step_recall(state: PuzzleState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    if state.steps == DELAY_STEPS:
        return check_answer(state, tables, action, reward)
    state.steps += 1
    state.count = kit.below(state.rng, NUM_ANSWERS)
    return kit.ONGOING


# largest


def largest() -> kit.Game:
    """Tests attention over a set, and pointer heads.

    Choosing the largest of 1 to 16 things earns a return of 1. It is learned quickly with --pointers answer=things.
    """
    return _puzzle_game(
        observation={"things": kit.Set(MAX_ROWS, 1)},
        action={"answer": kit.Choice(MAX_ROWS)},
        reset=reset_largest,
        observe=observe_largest,
        legal=mask_largest,
        step=check_answer,
    )


@kit.rule
def reset_largest(state: PuzzleState, tables: kit.Tables) -> None:
    """Sample the number of things into `count`, and the size of each into `sizes`."""
    state.count = 1 + kit.below(state.rng, MAX_ROWS)
    for row in range(state.count):
        state.sizes[row] = kit.random(state.rng)
        if state.sizes[row] > state.sizes[state.answer]:
            state.answer = row


@kit.rule
def observe_largest(state: PuzzleState, tables: kit.Tables, out: kit.Observation) -> None:
    for row in range(state.count):
        out.things[row, 0] = state.sizes[row]
        out.things_present[row] = 1


@kit.rule
def mask_largest(state: PuzzleState, tables: kit.Tables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Forbid the rows that hold no thing."""
    for row in range(state.count, MAX_ROWS):
        mask[row] = False


# neighbour

NUM_NODES = 8
NUM_EDGE_TYPES = 2


def neighbour() -> kit.Game:
    """Tests a graph encoder, with edge types.

    Eight nodes form a directed ring, and one is marked. Naming the type of the edge that leaves the marked node's
    successor earns a return of 1. Guessing earns 1/2.
    """
    return _puzzle_game(
        observation={"ring": kit.Graph(nodes=NUM_NODES, node_features=1, edges=NUM_NODES, edge_types=NUM_EDGE_TYPES)},
        action={"answer": kit.Choice(NUM_EDGE_TYPES)},
        reset=reset_neighbour,
        observe=observe_neighbour,
        step=check_answer,
    )


@kit.rule
def reset_neighbour(state: PuzzleState, tables: kit.Tables) -> None:
    """Sample a ring.

    For each position on the ring, `order` holds the node that is there, and `sizes` the type of the edge that leaves
    it. `count` is the position of the marked node.
    """
    for position in range(NUM_NODES):
        state.order[position] = position
        state.sizes[position] = kit.below(state.rng, NUM_EDGE_TYPES)
    kit.shuffle(state.rng, state.order, NUM_NODES)
    state.count = kit.below(state.rng, NUM_NODES)
    state.answer = int(state.sizes[(state.count + 1) % NUM_NODES])


@kit.rule
def observe_neighbour(state: PuzzleState, tables: kit.Tables, out: kit.Observation) -> None:
    marked_node = state.order[state.count]
    out.ring_nodes[marked_node, 0] = 1
    for position in range(NUM_NODES):
        node = state.order[position]
        out.ring_nodes_present[node] = 1
        # Each edge takes the row of the node that it leaves.
        out.ring_edges_present[node] = 1
        out.ring_ends[node, 0] = node
        out.ring_ends[node, 1] = state.order[(position + 1) % NUM_NODES]
        out.ring_types[node] = state.sizes[position]


# deadline

QUICK, SLOW = range(2)  # the options of `action.job`
QUICK_REWARD = 1.0
SLOW_REWARD = 6.0
SLOW_JOB_STEPS = 3
DEADLINE_STEPS = 8


def deadline() -> kit.Game:
    """Tests the time gate.

    An episode has 8 steps, and shows no clock. A quick job pays 1 for one step, and a slow job 6 for three steps in a
    row. Two of each earn the best return, 14, which needs --time-gate clock.
    """
    return _puzzle_game(
        observation={"work": kit.Ids(1, SLOW_JOB_STEPS)},
        action={"job": kit.Choice(["quick", "slow"])},
        reset=reset_deadline,
        observe=observe_deadline,
        step=step_deadline,
        max_steps=DEADLINE_STEPS,
        survival=True,
    )


@kit.rule
def reset_deadline(state: PuzzleState, tables: kit.Tables) -> None:
    """Leave the state at zero. `count` is the number of steps spent on the current slow job."""


@kit.rule
def observe_deadline(state: PuzzleState, tables: kit.Tables, out: kit.Observation) -> None:
    out.work[0] = state.count


@kit.rule
def step_deadline(state: PuzzleState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    if action.job == QUICK:
        reward.score += QUICK_REWARD
        state.count = 0  # an unfinished slow job is lost
    else:
        state.count += 1
        if state.count == SLOW_JOB_STEPS:
            reward.score += SLOW_REWARD
            state.count = 0
    return kit.ONGOING
