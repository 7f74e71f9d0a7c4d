"""Checks that each seat of a game for several players gets its turns, its own view and its rewards."""

from collections.abc import Iterable, Iterator

import numpy as np

from playmill.diagnostics.check.findings import Finding
from playmill.envs.simulator import Simulator
from playmill.envs.vec_env import VecEnv
from playmill.kit.game import TO_PLAY_FIELD
from playmill.search.tree import why_not_searchable
from playmill.utils.game_results import DRAW
from playmill.utils.seeding import Purpose, derive_seeds

_MIN_GAMES = 30  # for each seat, before anything is said of what never happened


def check_seats(envs: VecEnv, seed: int, steps: Iterable[int]) -> Iterator[Finding]:
    """Play at random, with the own seats spread over the envs, and yield what is found."""
    spec = envs.spec
    own_seats = np.arange(envs.num_envs) % spec.players
    envs.set_own_seats(own_seats)
    envs.reset(derive_seeds(seed, Purpose.CALIBRATION, envs.num_envs))
    envs.take_totals()
    turns = np.zeros(spec.players, np.int64)
    rewarded_steps = np.zeros(spec.players)
    games = np.zeros(spec.players)
    wins = np.zeros(spec.players)
    for _ in steps:
        turns += np.bincount(envs.seats, minlength=spec.players)
        envs.sample_actions()
        envs.step()
        rewarded_steps += np.bincount(own_seats, envs.channel_rewards.any(axis=1), spec.players)
        games += np.bincount(own_seats, envs.dones, spec.players)
        wins += np.bincount(own_seats, envs.dones & envs.successes, spec.players)
    totals = envs.take_totals()
    if games.min() < _MIN_GAMES:
        return

    for seat in np.flatnonzero(turns == 0):
        remedy = "Set `state.to_play` to the next player's seat in `step`." if spec.compiled_game else ""
        yield Finding("seat-without-turn", "error", f"Seat {seat} never got a turn in random play. {remedy}".strip())
    for seat in np.flatnonzero(rewarded_steps == 0) if rewarded_steps.any() else ():
        message = f"Seat {seat} never got a reward or a penalty, so it has nothing to learn from. Reward every seat."
        yield Finding("seat-without-reward", "warning", message)
    if isinstance(envs, Simulator) and _ignores_seat(envs):
        message = (
            "`observe` showed every seat the same, so the policy may not know which side it plays, and no seat can "
            "have a secret. Write the observation from the side of `seat`, or put `seat` into it."
        )
        yield Finding("same-view", "warning", message)
    if spec.is_competitive:
        shares = ", ".join(f"seat {seat} won {share:.0%}" for seat, share in enumerate(wins / games))
        draws = totals.metrics[DRAW] / totals.episodes
        yield Finding("results", "note", f"In random play, {shares}, and {draws:.0%} of the games were drawn.")
        if draws == 1 and rewarded_steps.any() and spec.compiled_game:
            message = "All seats earned the same in every game. If they are one team, give `cooperative=True`."
            yield Finding("always-drawn", "warning", message)
        obstacle = why_not_searchable(spec, mode=envs.mode) if isinstance(envs, Simulator) else None
        if obstacle:
            yield Finding("no-search", "note", f"Training will use plain self-play. Tree search needs {obstacle}.")


def _ignores_seat(envs: Simulator) -> bool:
    """Return whether states that differ look alike from all seats, in a game whose players take turns.

    The seat to play is changed too, since an observation may rightly follow that.
    """
    game = envs.spec.compiled_game
    if game is None or game.simultaneous or game.cooperative:
        return False
    states = np.array(envs.states)
    views = []
    for seat in range(envs.spec.players):
        states[TO_PLAY_FIELD] = seat
        envs.set_states(states)
        views.append(envs.observations.copy())
    return bool(np.ptp(views, axis=0).max() == 0)
