"""The runner for a PettingZoo parallel env, whose agents share a policy and each fill a row."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from gymnasium.spaces import Space

from playmill.envs.python.runners.base import MASK_METHOD, EnvRunner, check_return, first_seed
from playmill.envs.python.step_buffer import StepBuffer, metrics_in
from playmill.envs.spaces.leaves import InvalidValueError
from playmill.errors import quote


class PettingZooRunner(EnvRunner):
    """Runs a PettingZoo parallel env. Each possible agent has a row, which is idle while the agent is out of play."""

    required_attributes = ("possible_agents", "observation_space")

    def __init__(self, env: Any, buffer: StepBuffer, first_row: int) -> None:
        super().__init__(env, buffer, first_row)
        self._row_of = {agent: row for row, agent in enumerate(env.possible_agents, first_row)}
        self._acting: list[Any] = []  # the agents whose rows are live
        self._done: set[Any] = set()  # those whose episodes have ended, but that the env still lists in `agents`
        self._steps = 0

    @staticmethod
    def count_rows(env: Any) -> int:
        return len(env.possible_agents)

    @staticmethod
    def spaces_of(env: Any) -> tuple[Space[Any], Space[Any]]:
        first = env.possible_agents[0]
        return env.observation_space(first), env.action_space(first)

    @staticmethod
    def decode_actions(runners: Collection[EnvRunner], buffer: StepBuffer) -> list[Any]:
        """Give every runner the actions of all rows, from which it takes those of its agents."""
        return [buffer.action.decode_each(buffer.arrays.actions)] * len(runners)

    def name(self, index: int, row: int | None) -> str:
        if row is None:
            return f"Env {index}"
        return f"Env {index}, agent {quote(self.env.possible_agents[row - self.first_row])}"

    def _reset_env(self, seeds: Sequence[int] | None) -> None:
        self._done = set()
        self._steps = 0
        observations, infos = check_return("reset", self.env.reset(seed=first_seed(seeds)))
        self._write(observations, infos)
        if not self._acting:
            raise InvalidValueError("`agents` is empty after `reset`")

    def step(self, action: Any) -> bool:
        buffer = self.buffer
        result = self.env.step({agent: action[self._row_of[agent]] for agent in self.env.agents})
        observations, rewards, terminations, truncations, infos = check_return("step", result)
        self._steps += 1
        at_cap = self._steps == self._step_cap

        remaining = set(self.env.agents)
        for agent in self._acting:
            row = self._row_of[agent]
            truncated = truncations.get(agent, False)
            left_silently = not truncated and agent not in remaining
            terminated = terminations.get(agent, False) or left_silently
            buffer.write_reward(row, rewards.get(agent, 0.0))
            if terminated or truncated or at_cap:
                if not terminated or (buffer.keeps_terminal_observations and agent in observations):
                    buffer.write_final_observation(row, _observation_of(agent, observations))
                capped = not (terminated or truncated)
                buffer.end_episode(row, terminated, capped, metrics_in(infos.get(agent)))
                self._done.add(agent)
        self._done &= remaining  # an agent that has left may come back for a new episode of its own

        self._write(observations, infos)
        if self._acting and not at_cap:
            return False
        return self._autoreset_or_stop()

    def _write(self, observations: Any, infos: Any) -> None:
        """Mark the rows of the agents that act next as live, and write their observations and masks."""
        buffer = self.buffer
        self._acting = [agent for agent in self.env.agents if agent not in self._done]
        buffer.arrays.live[self.rows] = False
        masks = self._mask_method() if self._mask_method and self._acting else None
        if not isinstance(masks, Mapping | None):
            raise InvalidValueError(f"{MASK_METHOD}() returned {quote(masks)}, not a dict of masks by agent")
        for agent in self._acting:
            if agent not in self._row_of:
                raise InvalidValueError(f"the agent {quote(agent)} is not among the possible_agents")
            row = self._row_of[agent]
            observation = _observation_of(agent, observations)
            info = (infos or {}).get(agent)
            buffer.arrays.live[row] = True
            buffer.write_observation(row, observation)
            buffer.write_mask(row, masks.get(agent) if masks else self._mask_in(observation, info))


def _observation_of(agent: Any, observations: Any) -> Any:
    if agent not in observations:
        raise InvalidValueError(f"there is no observation for the agent {quote(agent)}")
    return observations[agent]
