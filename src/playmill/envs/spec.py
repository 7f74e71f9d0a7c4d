"""`EnvSpec`, the description of an env that the rest of playmill works from."""

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill.envs.runtime import Runtime
from playmill.envs.spaces.layouts import Spaces
from playmill.errors import InputError, quote, suggest
from playmill.kit.actions import ActionLayout, Choice
from playmill.kit.game import Game
from playmill.kit.observations import ObservationLayout
from playmill.kit.optimum import Optimum
from playmill.kit.stages import Stage

_OVERHEAD_BYTES = 256  # for each env: its generators, rewards and episode results


@dataclass(kw_only=True, eq=False)
class EnvSpec(abc.ABC):
    """What an env observes, takes and rewards, and what can be done with it. `make_vec_env` makes copies of it.

    Code should ask a spec for what it needs, and never for its class. A field that `kit.Game` also has is documented
    there.
    """

    # Observations and actions

    observation_layout: ObservationLayout
    action_layout: ActionLayout
    spaces: Spaces | None = None
    """The Gymnasium spaces that the layouts come from, if there are any."""
    agents_per_episode: int = 1
    """How many agents of a PettingZoo parallel env share a policy and an episode. They have adjacent rows."""
    needs_norm_obs: bool = False
    """Whether the env has a `NormalizeObservation` wrapper, which is bypassed so that training does its job."""
    needs_norm_reward: bool = False
    """Whether the env has a `NormalizeReward` wrapper, which is bypassed so that training does its job."""
    text_fields: Sequence[str] = ()
    """The fields of the env's observation that are left out, because they hold text."""

    # Players

    players: int = 1
    """The number of seats. With several, a row is a whole game, and each step is the move of one seat."""
    cooperative: bool = False
    perfect_information: bool = False
    """Whether the game declares that nothing is hidden, and that its players never move at once."""

    # Rewards and metrics

    rewards: Mapping[str, float]
    """The reward channels and their default weights."""
    objective_channel: str
    """The channel whose unweighted sum evaluation reports as the return."""
    declares_objective: bool = True
    """False if the reward is all that the env gives, so that only `is_success` can tell a goal from a proxy for it."""
    metrics: Sequence[str] = ()
    declares_metrics: bool = True
    """False if `metrics` is empty only because the names become known as episodes end."""
    per_success: Sequence[str] = ()
    lower_is_better: Sequence[str] = ()
    higher_is_better: Sequence[str] = ()

    # Episodes

    max_steps: int | None = None
    frame_skip: int = 1
    survival: bool = False
    stages: Sequence[Stage] = ()
    cases: int = 0
    """How many cases the game has. A case is one of its numbered levels."""
    case_names: Sequence[str] = ()
    evaluates_training_cases: bool = False
    """Whether evaluation plays the same cases as training."""

    # Built-in agents and search

    has_scripted_agent: bool = False
    solve: Callable[[], Optimum] | None = None
    can_snapshot: bool = False
    """Whether the env's vector envs are `Simulator`s."""
    declares_hidden_state: bool = False
    """Whether the env says what its agent cannot see, or that it hides nothing. Fair search needs this."""
    search_steps: int = 0
    search_depth: int = 0

    # What users are told

    version: int = 1
    about: str = ""
    notes: Sequence[str] = ()
    render_fps: float | None = None
    """The frame rate of `VecEnv.render`, if the env states one."""

    # How the env runs

    compiled_game: Game | None = None
    """The rules, for what only a `kit.Game` offers: its drawing, analysis, replays and play from the keyboard."""
    state_dtype: np.dtype[Any] | None = None
    """The record type of `VecEnv.states`, or None if the env's state is opaque."""
    steps_in_python: bool = False
    """Whether each step calls Python code. Steps are then slow, are spread over workers, and have a time limit."""
    is_resizable_vector_env: bool = False
    """Whether the env is a Gymnasium vector env that is made with any number of sub-envs."""
    can_copy: bool = True
    """False for an env object that cannot be copied, and so is the only one that is played."""
    may_limit_copies: bool = False
    """Whether the env may allow no more copies than a run was given. Evaluation then borrows the training envs."""

    @property
    def is_competitive(self) -> bool:
        """Whether the game is played against opponents."""
        return self.players > 1 and not self.cooperative

    @property
    def needs_mixed_strategy(self) -> bool:
        """Whether an opponent may exploit predictable play, so that a policy should sample its actions."""
        return self.is_competitive and not self.perfect_information

    @property
    def last_stage(self) -> int:
        """The index of the stage that is played outside training, or 0 if there are no stages."""
        return max(len(self.stages) - 1, 0)

    @property
    def bytes_per_env(self) -> int:
        """Roughly what one row of a vector env takes, with a policy's outputs but without what a Python env holds."""
        state = 0 if self.state_dtype is None else self.state_dtype.itemsize
        observations = 2 * 4 * self.observation_layout.size  # the current one and the final one
        masks_and_outputs = (1 + 2 * 4) * self.action_layout.width
        return state + observations + masks_and_outputs + _OVERHEAD_BYTES

    def reward_weights(self, overrides: Mapping[str, float]) -> dict[str, float]:
        """Return the weight of each reward channel, with the user's in place of the defaults."""
        for name in overrides:
            if name not in self.rewards:
                raise InputError(f"The game has no reward channel {quote(name)}. {suggest(name, self.rewards)}")
        return {**self.rewards, **overrides}

    def option_name(self, slot: int, value: float, *, qualified: bool = False) -> str:
        """Return the display name of a value of one slot of the action.

        With `qualified`, the slot's name comes first, unless the action has one slot and its options have names.
        """
        layout = self.action_layout
        slot_name = layout.slot_names[slot]
        part = layout.parts.get(slot_name)
        if layout.slots[slot].real_index >= 0:
            name = f"{value:.3g}"
        elif not isinstance(part, Choice):
            name = "on" if value else "off"
        elif isinstance(part.options, int):
            start = 0 if self.spaces is None else self.spaces.action.start_values[slot]
            name = str(start + int(value))
        else:
            name = part.options[int(value)]
            qualified = qualified and len(layout.slots) > 1
        return f"{slot_name} {name}" if qualified else name

    # Variants of the env

    def for_training(self) -> "EnvSpec":
        """Return the env that training plays. It may have other cases than this one, which evaluation plays."""
        return self

    def for_policy(self, differences: Mapping[str, Any] | None = None, version: int | None = None) -> "EnvSpec":
        """Return the env for one policy, in a game whose test cases depend on which cases the policy trained on.

        Args:
            differences: The settings in which the policy's training differed from this env, with their values then.
            version: The env's version at that time. A new run gives neither argument.
        """
        return self

    def with_terminal_observations(self) -> "EnvSpec":
        """Return the env whose `final_observations` are also written on termination, which costs a Python env time."""
        return self

    def for_version(self, version: int) -> "EnvSpec":
        """Return the env with the observations that a policy of an earlier version of it was trained on."""
        return self

    # The number of envs

    def limit_num_envs(self, num_envs: int | None) -> None:  # noqa: B027 (most envs need no limit)
        """If the env `may_limit_copies`, let no vector env that is made from now on be larger than this."""

    def round_num_envs(self, num_envs: int) -> int:
        """Return the size that a vector env gets if it is asked for this one. Agents and sub-envs come in groups."""
        return num_envs

    def usable_num_envs(self, num_envs: int, runtime: Runtime) -> int:
        """Return `round_num_envs`, or the smallest size if a trial shows that the env's copies are not independent."""
        return num_envs

    @abc.abstractmethod
    def num_envs_for_episodes(self, episodes: int, requested: int | None = None) -> int:
        """Return the size of vector env in which to play some episodes. `requested` is the user's wish, if any."""

    def take_trial_steps(self) -> int:
        """Return the steps that trials of the env, such as that of `usable_num_envs`, took since the last call."""
        return 0

    def seconds_per_step(self, runtime: Runtime) -> float | None:
        """Measure the time that each env typically adds to a step, or return None if all are stepped together."""
        return None
