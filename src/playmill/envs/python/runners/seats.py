"""The runners for a PettingZoo env whose agents have seats. A whole game fills one row, and a step is one move."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Space

from playmill.envs.python.runners.base import MASK_METHOD, EnvRunner, first_seed
from playmill.envs.python.step_buffer import SUCCESS_KEY, StepBuffer, metrics_in
from playmill.envs.python.turns import AECTurns, ParallelTurns, Turns
from playmill.envs.spaces.codecs import MASK_KEY
from playmill.envs.spaces.roles import Role, find_roles, joined_spaces
from playmill.errors import quote
from playmill.utils.game_results import DRAW, MARGIN, MAX_DRAW_MARGIN


class SeatsRunner(EnvRunner):
    """Shows the observation of the seat to play, and reports the rewards and the result of the row's own seat."""

    required_attributes = ("possible_agents", "observation_space")
    turns_class: type[Turns]

    def __init__(self, env: Any, buffer: StepBuffer, first_row: int) -> None:
        super().__init__(env, buffer, first_row)
        self._turns = self.turns_class(env)
        self._roles = [Role(name, buffer.observation.space, buffer.action.space) for name in find_roles(env).values()]
        self._reported_return = 0.0
        self._has_given_masks = False

    @staticmethod
    def count_rows(env: Any) -> int:
        return 1

    @staticmethod
    def spaces_of(env: Any) -> tuple[Space[Any], Space[Any]]:
        return joined_spaces(env)

    @staticmethod
    def decode_actions(runners: Collection[EnvRunner], buffer: StepBuffer) -> list[Any]:
        return buffer.action.decode_each(buffer.arrays.actions)

    def name(self, index: int, row: int | None) -> str:
        seat = self._turns.seat
        return f"Env {index}" if seat is None else f"Env {index}, agent {quote(self._turns.agents[seat])}"

    def mask_source(self) -> str | None:
        if not self._has_given_masks:
            return None
        return f"{MASK_METHOD}()" if self._mask_method else f"each agent's '{MASK_KEY}'"

    def _reset_env(self, seeds: Sequence[int] | None) -> None:
        self._turns.reset(first_seed(seeds))
        self._reported_return = 0.0
        self._write_turn()

    def step(self, action: Any) -> bool:
        buffer = self.buffer
        row = self.first_row
        turns = self._turns
        assert turns.seat is not None
        is_held = buffer.arrays.is_held[row]
        if not is_held:
            turns.play(action[self._roles[turns.seat].name] if self._roles else action)
        buffer.episode_lengths[row] = turns.steps
        if is_held:
            return False

        own_seat = int(buffer.arrays.own_seats[row])
        buffer.arrays.rewards[row] = turns.returns[own_seat] - self._reported_return
        self._reported_return = turns.returns[own_seat]
        if turns.seat is not None and turns.steps < self._step_cap:
            self._write_turn()
            return False

        has_observed = own_seat in turns.observations
        terminated = own_seat in turns.terminated or not has_observed
        if has_observed and (not terminated or buffer.keeps_terminal_observations):
            buffer.write_final_observation(row, self._observation(own_seat))
        buffer.end_episode(row, terminated, turns.seat is not None, self._metrics(own_seat))
        return self._autoreset_or_stop()

    def _metrics(self, own_seat: int) -> dict[str, float]:
        metrics = metrics_in(self._turns.infos.get(own_seat))
        if self.is_competitive:
            returns = self._turns.returns
            margin = float(returns[own_seat] - np.delete(returns, own_seat).mean())
            metrics[MARGIN] = margin
            metrics[DRAW] = float(abs(margin) <= MAX_DRAW_MARGIN)
            metrics[SUCCESS_KEY] = float(margin > MAX_DRAW_MARGIN)
        return metrics

    def _observation(self, seat: int) -> Any:
        observation = self._turns.observations[seat]
        return self._roles[seat].join_observation(observation) if self._roles else observation

    def _write_turn(self) -> None:
        """Write the seat to play, with its observation and its mask."""
        buffer = self.buffer
        row = self.first_row
        seat = self._turns.seat
        assert seat is not None
        buffer.arrays.seats[row] = seat
        buffer.arrays.lengths[row] = self._turns.steps
        buffer.write_observation(row, self._observation(seat))
        mask = self._turns.mask(seat)
        self._has_given_masks |= mask is not None
        if self._roles:
            role = self._roles[seat]
            joined = role.unrestricted_mask().astype(np.float32)
            if mask is not None:
                joined[role.columns][role.action.mask_columns] = role.action.flatten_mask(mask)
            buffer.arrays.masks[row] = joined  # for the real numbers, which an env's mask does not cover
            mask = joined[buffer.action.mask_columns]
        buffer.write_mask(row, mask)


class TurnTakingRunner(SeatsRunner):
    """Runs a PettingZoo env of the AEC kind."""

    turns_class = AECTurns


class SimultaneousRunner(SeatsRunner):
    """Runs a PettingZoo parallel env whose agents are opponents, or have different spaces."""

    turns_class = ParallelTurns
