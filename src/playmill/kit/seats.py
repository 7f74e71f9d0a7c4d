"""The bookkeeping of a game for several players, which its compiled and its interpreted entry points share.

An env steps one seat's move at a time. In a simultaneous game the seats choose one after another, without seeing each
other's choices, and the game's `step` runs once all have chosen.

Each env has an *own seat*. Its rewards, its result and its final observation are that seat's.
"""

from playmill.jit.compiler import rule
from playmill.kit.buffers import EnvBuffers
from playmill.kit.game import CUTOFF, ONGOING


@rule
def start_game(buffers: EnvBuffers, env: int, first_seat: int) -> None:
    buffers.margins[env] = 0.0
    _give_turn(buffers, env, first_seat)


@rule
def submit_action(buffers: EnvBuffers, env: int) -> bool:
    """In a simultaneous game, keep one seat's action. Return True if all have chosen, and else ask the next seat."""
    seat = buffers.seats[env]
    num_slots = buffers.actions.shape[1]
    for slot in range(num_slots):
        buffers.joint_actions[env, seat * num_slots + slot] = buffers.actions[env, slot]
    if seat + 1 == buffers.players:
        return True
    buffers.seats[env] = seat + 1
    buffers.outcomes[env] = ONGOING
    return False


@rule
def clear_seat_rewards(buffers: EnvBuffers, env: int) -> None:
    for column in range(buffers.seat_channels.shape[1]):
        buffers.seat_channels[env, column] = 0.0


@rule
def finish_step(buffers: EnvBuffers, env: int, outcome: int, next_seat: int) -> None:
    """Pass on the own seat's rewards, add to its margin, and give the turn to the next seat."""
    own_seat = buffers.own_seats[env]
    players = buffers.players
    for channel in range(buffers.channels.shape[1]):
        buffers.channels[env, channel] += buffers.seat_channels[env, channel * players + own_seat]

    first = buffers.objective_channel * players
    for seat in range(players):
        lead = buffers.seat_channels[env, first + own_seat] - buffers.seat_channels[env, first + seat]
        buffers.margins[env] += lead / (players - 1)

    if outcome == ONGOING and buffers.lengths[env] >= buffers.max_steps:
        outcome = CUTOFF
    buffers.outcomes[env] = outcome
    _give_turn(buffers, env, next_seat if outcome == ONGOING else own_seat)


@rule
def _give_turn(buffers: EnvBuffers, env: int, seat: int) -> None:
    if not 0 <= seat < buffers.players:
        raise ValueError("state.to_play must be a seat, from 0 to one less than the number of players")
    buffers.seats[env] = seat
