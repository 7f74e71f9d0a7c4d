"""The roles of a PettingZoo env's agents, and spaces that hold those of all roles.

PettingZoo names an agent ROLE_NUMBER, such as adversary_0. Agents have the same role if their names differ only in
that number, and their spaces are equal. With several roles, each has inputs and outputs of its own in the network:

    observation = {ROLE_KEY: the role's index, first role: its observation, second role: its observation, ...}
    action      = {first role: its action, second role: its action, ...}

The observations of the roles that are not acting are zeros, and their actions are masked.
"""

import re
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Discrete, Space

from playmill.envs.spaces.codecs import ActionCodec
from playmill.envs.spaces.leaves import subspaces
from playmill.utils.array_types import BoolArray

ROLE_KEY = "acting_role"


def have_same_spaces(env: Any, agents: list[Any] | None = None) -> bool:
    """Return whether some agents, by default all, have equal spaces."""
    first, *others = agents or env.possible_agents
    return all(_spaces(env, agent) == _spaces(env, first) for agent in others)


def _spaces(env: Any, agent: Any) -> tuple[Space[Any], Space[Any]]:
    return env.observation_space(agent), env.action_space(agent)


def find_roles(env: Any) -> dict[str, str]:
    """Return the role of each possible agent by its name, or nothing if all have the same role."""
    stems = {agent: re.sub(r"[_\s-]*\d+$", "", str(agent)) or "agent" for agent in env.possible_agents}
    roles = {}
    for agent, stem in stems.items():
        namesakes = [other for other in stems if stems[other] == stem]
        first_alike = next(other for other in namesakes if _spaces(env, other) == _spaces(env, agent))
        roles[str(agent)] = stem if have_same_spaces(env, namesakes) else str(first_alike)
    return roles if len(set(roles.values())) > 1 else {}


def joined_spaces(env: Any) -> tuple[Space[Any], Space[Any]]:
    """Return the observation space and the action space of the policy that plays all of an env's agents."""
    roles = find_roles(env)
    if not roles:
        return _spaces(env, env.possible_agents[0])
    by_role = {roles[str(agent)]: _spaces(env, agent) for agent in env.possible_agents}
    observations = [(role, observation) for role, (observation, _) in by_role.items()]
    actions = [(role, action) for role, (_, action) in by_role.items()]
    return Dict([(ROLE_KEY, Discrete(len(by_role))), *observations]), Dict(actions)


class Role:
    """Converts between one role's observations, masks and actions and those of the joined spaces.

    Attributes:
        index: The role's position among all roles, which is the value of `ROLE_KEY` while it acts.
        action: The role's own action space, as a codec.
        slots: Its slots in a row of joined actions.
        columns: Its columns in a row of joined masks.
    """

    def __init__(self, name: str, observation_space: Any, action_space: Any) -> None:
        self.name = name
        codecs = {role: ActionCodec(space) for role, space in action_space.items()}
        self.index = list(codecs).index(name)
        earlier = list(codecs.values())[: self.index]
        self.action = codecs[name]
        first_slot = sum(codec.num_slots for codec in earlier)
        first_column = sum(codec.width for codec in earlier)
        self.slots = slice(first_slot, first_slot + self.action.num_slots)
        self.columns = slice(first_column, first_column + self.action.width)
        self._blank = _blank_value(observation_space) | {ROLE_KEY: self.index}

        # Another role's choices have one option, and its real numbers are not used.
        nvec = np.concatenate([leaf.nvec for codec in codecs.values() for leaf in codec.leaves])
        self._mask: BoolArray = np.concatenate([np.arange(max(count, 1)) < min(count, 1) for count in nvec])
        self._mask[self.columns] = True

    def join_observation(self, observation: Any) -> dict[str, Any]:
        return {**self._blank, self.name: observation}

    def unrestricted_mask(self) -> BoolArray:
        """Return a row of joined masks that allows this role everything."""
        return self._mask.copy()


def _blank_value(space: Any) -> Any:
    """Return the value that an observation codec writes as zeros."""
    children = subspaces(space)
    if children is not None:
        return {key: _blank_value(child) for key, child in children}
    return np.zeros(space.shape or (), np.int64) + getattr(space, "start", 0)
