"""The compiled loops of `TreeSearch`, which grow many trees at once, in waves.

In a wave, `select_kernel` walks down each tree to a few new leaves, and writes their observations into the rows of a
scratch vector env. The network then rates all rows at once, and `backup_kernel` carries its values back to the roots.

Values and rewards are in units of a typical game's return. The game is zero-sum, so a node stores them for seat 0, and
seat 1's are their negatives. An edge stores them for the seat that moves along it.

A move that draws random numbers is played again at each visit, with new ones. Its edge then has a child for each
different result, so the search averages over luck and cannot foresee it.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.envs.action_kernels import write_masks
from playmill.envs.step_kernels import Fault, VecBuffers, record_fault, run_rule, tile_bounds, write_observations
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.jit.memory import address, copy_rows, fill_bytes, record_at
from playmill.kit.game import CUTOFF, ONGOING
from playmill.kit.record_types import Array, Record, dtype_of, f32, i32, i64
from playmill.kit.rng import Rng, next_word, random
from playmill.utils.array_types import Float32Array, Int64Array

NO_NODE = -1
PENDING, EXPANDED, TERMINAL = range(3)  # a pending node waits for the network

_PUCT_COEF = 1.5
_UNVISITED_PENALTY = 0.1  # an untried move is taken to be this much worse than its node's mean value

# Gumbel's root adds (VISIT_OFFSET + the most visits of any move) * VALUE_WEIGHT * q to a move's logit.
_VISIT_OFFSET = 50
_VALUE_WEIGHT = 0.15

_RNG_DTYPE = dtype_of(Rng)


class Node(Record):
    """A state in a tree."""

    length: i64  # of its episode
    status: i32
    seat: i32  # that is to play
    parent: i32
    action: i32  # that led here from the parent
    sibling: i32  # the next result of the same move, if that depends on luck
    visits: i32  # with the one that expanded it
    reward: f32  # of the move that led here
    value: f32  # the critic's
    value_sum: f32  # over the visits


class Edge(Record):
    """A move from a node."""

    logit: f32  # -inf if the move is not legal
    prior: f32
    value_sum: f32
    visits: i32
    pending: i32  # visits of this wave that have no value yet
    child: i32  # the latest result
    is_random: i32


class Trees(Bundle):
    """Everything that the kernels work on. A tree's root is its first node."""

    vec: VecBuffers  # the scratch envs; a tree has `leaves_per_wave` adjacent rows
    leaves_per_wave: int
    nodes_per_tree: int
    gamma: float
    reward_scale: float  # turns the game's rewards into the search's units
    value_scale: float  # and the critic's outputs
    prior_temperature: float
    uses_gumbel: bool
    wave: int = 0  # wave 0 rates the roots

    nodes: Array[Node]  # (trees × nodes_per_tree,)
    edges: NDArray[Any]  # (nodes, options) of `Edge`
    states: NDArray[np.uint8]  # (nodes, bytes), with zeros in place of their random streams
    sizes: Int64Array  # (trees,): the nodes in use
    rngs: Array[Rng]  # (trees,)
    gumbels: Float32Array  # (trees, options)
    halving_visits: Int64Array  # (moves considered + 1, simulations): the visits that the next move to try has had

    leaves: Int64Array  # (rows,): the node that each row's walk ended at
    logits: Float32Array  # (rows, options): the network's outputs
    values: Float32Array  # (rows,)

    # The results
    actions: Int64Array  # (trees,)
    improved_probs: Float32Array  # (trees, options)
    q_values: Float32Array  # (trees, options): for the seat to play, and completed for untried moves


def select_kernel(trees: Trees, tile: int, worker: int) -> int:
    vec = trees.vec
    start, stop = tile_bounds(vec.num_envs, tile)
    for row in range(start, stop):
        tree = row // trees.leaves_per_wave
        root = tree * trees.nodes_per_tree
        leaf = root if trees.wave == 0 else _walk_down(trees, tree, row)
        if leaf == NO_NODE:
            return STATUS_ERROR
        trees.leaves[row] = leaf
        _load_node(trees, leaf if trees.nodes[leaf].status == PENDING else root, row)  # the rules need a game in play
        vec.buffers.own_seats[row] = vec.buffers.seats[row]  # for the potential
    is_valid = write_observations(vec, start, stop, True) and write_masks(vec, start, stop, 0)
    return STATUS_OK if is_valid and run_rule(vec, vec.buffers.potential, start, stop, 0) else STATUS_ERROR


def backup_kernel(trees: Trees, tile: int, worker: int) -> int:
    start, stop = tile_bounds(trees.vec.num_envs, tile)
    for row in range(start, stop):
        leaf = trees.leaves[row]
        status = trees.nodes[leaf].status
        if status == PENDING:
            _expand(trees, leaf, row)
        _back_up(trees, leaf, status != EXPANDED)  # a leaf that two walks have reached counts once
    return STATUS_OK


def finish_kernel(trees: Trees, tree: int, worker: int) -> int:
    """Choose the best of a root's most visited moves, and compute softmax(logits + scaled q)."""
    root = tree * trees.nodes_per_tree
    edges = trees.edges[root]
    most_visits = _most_visits(trees, root)
    trees.actions[tree] = _best_at_root(trees, tree, most_visits)

    probs = trees.improved_probs[tree]
    untried_value = _mixed_value(trees, root)
    for option in range(len(edges)):
        edge = edges[option]
        q_value = edge.value_sum / edge.visits if edge.visits else untried_value
        trees.q_values[tree, option] = q_value
        probs[option] = edge.logit + (_VISIT_OFFSET + most_visits) * _VALUE_WEIGHT * q_value
    _softmax(probs)
    return STATUS_OK


@fastmath
def _softmax(values: Float32Array) -> None:
    largest = values[0]
    for index in range(len(values)):
        largest = max(largest, values[index])
    total = 0.0
    for index in range(len(values)):
        values[index] = math.exp(values[index] - largest)
        total += values[index]
    for index in range(len(values)):
        values[index] /= total


@fastmath
def _sign(trees: Trees, node: int) -> int:
    """Return the factor that turns seat 0's values into those of the seat to play at a node, and back."""
    return 1 - 2 * trees.nodes[node].seat


@fastmath
def _walk_down(trees: Trees, tree: int, row: int) -> int:
    """Return the first node on the way down that is not expanded, or `NO_NODE` after a fault of the game."""
    root = tree * trees.nodes_per_tree
    node = root
    while node != NO_NODE and trees.nodes[node].status == EXPANDED:
        is_gumbel = trees.uses_gumbel and node == root
        action = _next_in_halving(trees, tree) if is_gumbel else _best_by_puct(trees, node)
        edge = trees.edges[node, action]
        edge.pending += 1
        is_known = edge.child != NO_NODE and not edge.is_random
        node = edge.child if is_known else _play_move(trees, tree, node, action, row)
    return node


@fastmath
def _best_by_puct(trees: Trees, node: int) -> int:
    """Return argmax(q + c * prior * sqrt(visits of all) / (1 + visits)). A pending visit counts as a loss."""
    parent = trees.nodes[node]
    edges = trees.edges[node]
    untried_value = _sign(trees, node) * parent.value_sum / parent.visits - _UNVISITED_PENALTY
    exploration = _PUCT_COEF * math.sqrt(parent.visits)
    best = 0
    best_score = -math.inf
    for option in range(len(edges)):
        edge = edges[option]
        if edge.logit == -math.inf:
            continue
        visits = edge.visits + edge.pending
        q_value = (edge.value_sum - edge.pending) / visits if visits else untried_value
        score = q_value + exploration * edge.prior / (1 + visits)
        if not score <= best_score:  # so that a legal move is chosen even among NaNs
            best = option
            best_score = score
    return best


@fastmath
def _next_in_halving(trees: Trees, tree: int) -> int:
    """Return the root's next move in sequential halving."""
    root = tree * trees.nodes_per_tree
    num_legal = 0
    for option in range(trees.edges.shape[1]):
        num_legal += trees.edges[root, option].logit > -math.inf
    num_considered = min(num_legal, len(trees.halving_visits) - 1)
    return _best_at_root(trees, tree, trees.halving_visits[num_considered, trees.wave - 1])


@fastmath
def _best_at_root(trees: Trees, tree: int, visits: int) -> int:
    """Return argmax(gumbel + logit + scaled q) among the root's legal moves that have had so many visits."""
    root = tree * trees.nodes_per_tree
    edges = trees.edges[root]
    weight = (_VISIT_OFFSET + _most_visits(trees, root)) * _VALUE_WEIGHT
    best = 0
    best_score = -math.inf
    for option in range(len(edges)):
        edge = edges[option]
        if edge.logit == -math.inf or edge.visits != visits:
            continue
        score = trees.gumbels[tree, option] + edge.logit + weight * edge.value_sum / max(visits, 1)
        if not score <= best_score:
            best = option
            best_score = score
    return best


@fastmath
def _most_visits(trees: Trees, node: int) -> int:
    most = 0
    for option in range(trees.edges.shape[1]):
        most = max(most, trees.edges[node, option].visits)
    return most


@fastmath
def _mixed_value(trees: Trees, node: int) -> float:
    """Return a node's value for the seat to play, from the critic's and from the prior's mean of the tried moves'."""
    weighted_sum = 0.0
    prior_sum = 1e-30
    for option in range(trees.edges.shape[1]):
        edge = trees.edges[node, option]
        if edge.visits:
            weighted_sum += edge.prior * edge.value_sum / edge.visits
            prior_sum += edge.prior
    visits = trees.nodes[node].visits
    return float((_sign(trees, node) * trees.nodes[node].value + (visits - 1) * weighted_sum / prior_sum) / visits)


@fastmath
def _load_node(trees: Trees, node: int, row: int) -> None:
    buffers = trees.vec.buffers
    copy_rows(buffers.states, row, trees.states, node, 1)
    buffers.lengths[row] = trees.nodes[node].length
    buffers.seats[row] = trees.nodes[node].seat
    buffers.actions[row, 0] = 0


@fastmath
def _play_move(trees: Trees, tree: int, node: int, action: int, row: int) -> int:
    """Play a move in a scratch env, and return the child that it leads to, or `NO_NODE` after a fault of the game."""
    vec = trees.vec
    buffers = vec.buffers
    _load_node(trees, node, row)
    buffers.actions[row, 0] = action
    buffers.own_seats[row] = 0
    fill_bytes(buffers.channels[row], 0)
    checksum = np.uint64(0)
    for offset in vec.rng_offsets:
        rng = record_at(_RNG_DTYPE, address(buffers.states[row], offset))
        rng.splitmix_word = next_word(trees.rngs[tree])
        checksum += rng.splitmix_word

    if not run_rule(vec, buffers.step, row, row + 1, 0):
        return NO_NODE
    if not ONGOING <= buffers.outcomes[row] <= CUTOFF:
        record_fault(vec, Fault.INVALID_OUTCOME, row, 0)
        return NO_NODE

    for offset in vec.rng_offsets:
        rng = record_at(_RNG_DTYPE, address(buffers.states[row], offset))
        checksum -= rng.splitmix_word
        rng.splitmix_word = 0
    trees.edges[node, action].is_random = checksum != 0
    return _find_or_add_child(trees, tree, node, action, row)


@fastmath
def _find_or_add_child(trees: Trees, tree: int, node: int, action: int, row: int) -> int:
    vec = trees.vec
    buffers = vec.buffers
    total = 0.0
    for channel in range(len(vec.reward_weights)):
        total += vec.reward_weights[channel] * buffers.channels[row, channel]
    reward = np.float32(total * trees.reward_scale)
    is_terminal = buffers.outcomes[row] != ONGOING

    edge = trees.edges[node, action]
    child: int = edge.child
    while child != NO_NODE:
        known = trees.nodes[child]
        is_alike = known.reward == reward and (known.status == TERMINAL) == is_terminal
        if is_alike and _are_equal(trees.states[child], buffers.states[row]):
            return child
        child = known.sibling

    child = tree * trees.nodes_per_tree + trees.sizes[tree]
    trees.sizes[tree] += 1
    copy_rows(trees.states, child, buffers.states, row, 1)
    added = trees.nodes[child]
    added.length = buffers.lengths[row]
    added.status = TERMINAL if is_terminal else PENDING
    added.seat = buffers.seats[row]
    added.parent = node
    added.action = action
    added.sibling = edge.child
    added.visits = 0
    added.reward = float(reward)
    added.value = 0
    added.value_sum = 0
    edge.child = child
    return int(child)


@fastmath
def _are_equal(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> bool:
    differences = 0
    for index in range(len(first)):
        differences += first[index] != second[index]
    return differences == 0


@fastmath
def _expand(trees: Trees, node: int, row: int) -> None:
    """Give a node the network's value, and an edge for each move."""
    buffers = trees.vec.buffers
    # The critic learns shaped returns, which are the real ones minus the potential.
    value = trees.values[row] * trees.value_scale + buffers.potentials[row] * trees.reward_scale
    trees.nodes[node].value = _sign(trees, node) * value
    trees.nodes[node].status = EXPANDED

    edges = trees.edges[node]
    priors = trees.logits[row]
    for option in range(len(edges)):
        edges[option].logit = priors[option] if buffers.masks[row, option] else -math.inf
        priors[option] = edges[option].logit / trees.prior_temperature
    _softmax(priors)
    for option in range(len(edges)):
        edge = edges[option]
        edge.prior = priors[option]
        edge.value_sum = 0
        edge.visits = 0
        edge.pending = 0
        edge.child = NO_NODE
        edge.is_random = False

    if trees.nodes[node].parent == NO_NODE:
        tree = node // trees.nodes_per_tree
        for option in range(len(edges)):
            gumbel = -math.log(-math.log(max(random(trees.rngs[tree]), 1e-300)))
            trees.gumbels[tree, option] = gumbel if trees.uses_gumbel else 0


@fastmath
def _back_up(trees: Trees, leaf: int, counts: bool) -> None:
    """Carry a leaf's value up to the root, if it `counts`, and take back the walk's pending visits."""
    node = leaf
    value = float(trees.nodes[leaf].value)
    while True:
        child = trees.nodes[node]
        child.visits += counts
        child.value_sum += counts * value
        if child.parent == NO_NODE:
            return
        node = child.parent
        value = child.reward + trees.gamma * value
        edge = trees.edges[node, child.action]
        edge.pending -= 1
        edge.visits += counts
        edge.value_sum += counts * _sign(trees, node) * value
