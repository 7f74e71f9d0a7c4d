"""A person plays a game for several players in the terminal, against an agent in all the other seats."""

import contextlib
import itertools
import sys
from collections import Counter

import numpy as np

from playmill.agents.agent import Agent
from playmill.agents.formats import formats_by_seat
from playmill.agents.keyboard import KeyboardAgent, QuitRequest
from playmill.agents.seating import Seating
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.evaluation.step_cap import known_cap
from playmill.kit.interpreted import RecordProxy
from playmill.utils.formatting import format_number
from playmill.utils.game_results import MARGIN, MAX_DRAW_MARGIN
from playmill.utils.seeding import Purpose, derive_seeds

_RESULT_WORDS = {"wins": "You win.", "draws": "It is a draw.", "losses": "You lose."}


def play_at_table(spec: EnvSpec, opponent: Agent, seed: int) -> dict[str, float]:
    """Play one game after another, each in the next seat, until the person stops. Return their results."""
    summary: Counter[str] = Counter(games=0, **dict.fromkeys(_RESULT_WORDS if spec.is_competitive else (), 0))
    total_return = 0.0
    with make_vec_env(spec, 1, Runtime(workers=0), exact=True) as envs, contextlib.suppress(QuitRequest):
        if isinstance(envs, CompiledVecEnv):
            envs.record_final_states()
        act = Seating(KeyboardAgent(_show), opponent).bind(envs)
        for game in itertools.count():
            seat = game % spec.players
            _show(f"\nGame {game + 1}. You are player {seat + 1} of {spec.players}. Type q to stop.")
            envs.set_own_seats(seat)
            game_seed = derive_seeds(seed, Purpose.EVALUATION, 1, game)[0]
            envs.start_episode(game_seed, game % max(spec.cases, 1), known_cap(spec, opponent.model))
            while True:
                if envs.seats[0] == seat:
                    _show(_view(envs, has_ended=False))
                act()
                envs.step()
                if envs.dones[0]:
                    break

            _show(_view(envs, has_ended=True))
            results = envs.take_totals()
            earned = float(results.channels[spec.objective_channel])
            total_return += earned
            summary["games"] += 1
            verdict = "The game is over."
            if spec.is_competitive:
                margin = results.metrics[MARGIN]
                result = "draws" if abs(margin) <= MAX_DRAW_MARGIN else "wins" if margin > 0 else "losses"
                summary[result] += 1
                verdict = _RESULT_WORDS[result]
            _show(f"{verdict} Your return is {format_number(earned)}.")
    return {**summary, "return": total_return}


def _show(text: str) -> None:
    if text:
        print(text, file=sys.stderr, flush=True)  # standard output is for the summary


def _view(envs: VecEnv, has_ended: bool) -> str:
    """Return what the own seat sees: the game's own description, or else the observation."""
    seat = int(envs.own_seats[0])
    if isinstance(envs, CompiledVecEnv) and envs.game.describe is not None:
        states = envs.final_states if has_ended else envs.states
        return "\n" + envs.game.describe(RecordProxy(np.array(states)[0]), seat)
    if has_ended and envs.spec.steps_in_python:  # it keeps no final observation after a termination
        return ""
    rows = envs.final_observations if has_ended else envs.observations
    observation = formats_by_seat(envs.spec)[seat].decode_observation(rows[0])
    fields = observation if isinstance(observation, dict) else {"observation": observation}
    return "".join(f"\n{name}:\n{_channels_first(value)}" for name, value in fields.items())


def _channels_first(value: object) -> object:
    """Return a board whose last axis is its few channels as one plane after another, which is easier to read."""
    if isinstance(value, np.ndarray) and value.ndim == 3 and value.shape[2] < min(value.shape[:2]):
        return np.moveaxis(value, 2, 0)
    return value
