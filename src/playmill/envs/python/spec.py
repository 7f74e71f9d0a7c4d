"""The `EnvSpec` of a Python env, which is read from one instance and makes vector envs of more."""

import functools
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from playmill.envs.python.autotune import (
    Independence,
    IndependenceTrial,
    StepCost,
    best_num_workers,
    can_use_workers,
    measure_step_cost,
    second_copy_error,
)
from playmill.envs.python.env_group import EnvFactory
from playmill.envs.python.episodes import REWARD_CHANNEL
from playmill.envs.python.relations import is_cooperative, is_zero_sum
from playmill.envs.python.runners.base import EnvRunner
from playmill.envs.python.runners.dispatch import runner_class_for
from playmill.envs.python.runners.parallel import PettingZooRunner
from playmill.envs.python.runners.seats import SeatsRunner, SimultaneousRunner, TurnTakingRunner
from playmill.envs.python.runners.single import GymnasiumRunner
from playmill.envs.python.runners.vector import VectorRunner
from playmill.envs.python.vec_env import PythonVecEnv
from playmill.envs.python.workers import UnpicklableEnvError
from playmill.envs.python.wrappers import (
    OBSERVATIONS,
    REWARDS,
    bypass_normalizers,
    has_sub_envs,
    normalized_outputs,
    step_limit,
)
from playmill.envs.runtime import Runtime
from playmill.envs.spaces.ignored_fields import without_fields
from playmill.envs.spaces.layouts import Spaces
from playmill.envs.spaces.roles import find_roles, have_same_spaces
from playmill.envs.spec import EnvSpec
from playmill.errors import GameError, InputError
from playmill.kit.stages import as_stages

NUM_ENVS_ARGUMENT = "num_envs"
STAGES_ATTRIBUTE = "curriculum_stages"

_MAX_EVALUATION_ENVS = 64

# Checkpoints store the version. It tells what the policy of an env with `NormalizeObservation` was trained on.
_WRAPPED_OBSERVATIONS_VERSION = 1
_RAW_OBSERVATIONS_VERSION = 2
_SEATS_VERSION = 3  # the agents of a zero-sum parallel env play against each other, where they used to share a policy

_log = logging.getLogger("playmill")


@dataclass(kw_only=True, eq=False)
class PythonEnvSpec(EnvSpec):
    """Describes a Gymnasium env, a Gymnasium vector env or a PettingZoo env."""

    factory: EnvFactory
    has_sub_envs: bool  # whether an instance is a `SyncVectorEnv` or `AsyncVectorEnv`
    max_num_envs: int | None = None  # see `limit_num_envs`
    with_shared_policy: "PythonEnvSpec | None" = None  # the env for runs from before `_SEATS_VERSION`

    # The results of trials, once they have been made.
    _step_cost: StepCost | None = None
    _independence: Independence | None = None
    _sub_env_independence: Independence | None = None
    _trial_steps: int = 0

    @classmethod
    def from_env(
        cls,
        env: Any,
        make: Callable[..., Any],
        *,
        makes_copies: bool = True,
        takes_num_envs: bool = False,
        ignored_fields: Sequence[str] = (),
        agents_are: Literal["opponents", "team"] | None = None,
    ) -> Self:
        """Describe an env from one instance.

        Args:
            env: The instance. Its normalising wrappers are bypassed.
            make: Makes further instances.
            makes_copies: False if `make` can only return `env` itself.
            takes_num_envs: Whether `make` takes the number of sub-envs as the argument `num_envs`.
            ignored_fields: The fields of the observation to leave out.
            agents_are: How a PettingZoo env's agents are related, if random play is not to decide that.
        """
        runner_class = runner_class_for(env)
        assert runner_class is not None
        describe = functools.partial(
            cls._with_runner, env, make, makes_copies, takes_num_envs, ignored_fields, agents_are
        )
        if runner_class not in (TurnTakingRunner, PettingZooRunner):
            return describe(runner_class)
        if not env.possible_agents:
            raise InputError("The env's possible_agents is empty.")
        if runner_class is TurnTakingRunner:
            return describe(TurnTakingRunner)
        if not have_same_spaces(env):
            return describe(SimultaneousRunner)
        shared = describe(PettingZooRunner)
        if len(env.possible_agents) == 1 or agents_are == "team" or not (agents_are or is_zero_sum(env)):
            return shared
        return replace(describe(SimultaneousRunner), version=_SEATS_VERSION, with_shared_policy=shared)

    @classmethod
    def _with_runner(
        cls,
        env: Any,
        make: Callable[..., Any],
        makes_copies: bool,
        takes_num_envs: bool,
        ignored_fields: Sequence[str],
        agents_are: str | None,
        runner_class: type[EnvRunner],
    ) -> Self:
        players = 1
        cooperative = False
        roles = {}
        if issubclass(runner_class, SeatsRunner):
            players = len(env.possible_agents)
            if players > 1:
                cooperative = agents_are == "team" if agents_are else is_cooperative(runner_class.turns_class(env))
            roles = find_roles(env)
        bypassed = normalized_outputs(env)
        if bypassed and not makes_copies:
            raise InputError(
                f"This env normalises its {bypassed[0].name}s with statistics that cannot be saved with the policy. "
                "Remove that wrapper, as playmill normalises by itself, or pass a function that makes the env."
            )
        for output in bypassed:
            bypass_normalizers(env, output)
        observation_space, action_space = runner_class.spaces_of(env)
        visible = without_fields(observation_space, ignored_fields)
        spaces = Spaces(visible.space, action_space, roles)
        stages = as_stages(getattr(getattr(env, "unwrapped", env), STAGES_ATTRIBUTE, ()))
        if stages and runner_class is not GymnasiumRunner:
            raise InputError(f"Only a single Gymnasium env can have `{STAGES_ATTRIBUTE}`. Give that, or drop them.")

        factory = EnvFactory(
            make=make,
            runner_class=runner_class,
            rows_per_instance=runner_class.count_rows(env),
            observation=spaces.observation,
            action=spaces.action,
            makes_copies=makes_copies,
            passes_stage=bool(stages),
            bypassed=bypassed,
            is_competitive=players > 1 and not cooperative,
        )
        return cls(
            observation_layout=spaces.observation_layout,
            action_layout=spaces.action_layout,
            spaces=spaces,
            agents_per_episode=factory.rows_per_instance if runner_class is PettingZooRunner else 1,
            players=players,
            cooperative=cooperative,
            needs_norm_obs=OBSERVATIONS in bypassed,
            needs_norm_reward=REWARDS in bypassed,
            text_fields=visible.text_fields,
            rewards={REWARD_CHANNEL: 1.0},
            objective_channel=REWARD_CHANNEL,
            declares_objective=False,
            declares_metrics=False,
            max_steps=step_limit(env),
            stages=stages,
            version=_RAW_OBSERVATIONS_VERSION if OBSERVATIONS in bypassed else _WRAPPED_OBSERVATIONS_VERSION,
            render_fps=(getattr(env, "metadata", None) or {}).get("render_fps"),
            steps_in_python=True,
            is_resizable_vector_env=takes_num_envs and runner_class is VectorRunner,
            can_copy=makes_copies,
            may_limit_copies=True,
            factory=factory,
            has_sub_envs=has_sub_envs(env),
        )

    def with_terminal_observations(self) -> EnvSpec:
        return replace(self, factory=self.factory._replace(keeps_terminal_observations=True))

    def for_version(self, version: int) -> EnvSpec:
        if version >= self.version:
            return self
        if self.with_shared_policy is not None:
            return self.with_shared_policy.for_version(version)
        _log.warning(
            "This policy was trained behind NormalizeObservation, whose statistics were not saved and start afresh. "
            "Train it again for a policy that holds its own."
        )
        bypassed = tuple(output for output in self.factory.bypassed if output != OBSERVATIONS)
        return replace(
            self,
            factory=self.factory._replace(bypassed=bypassed),
            needs_norm_obs=False,
            version=_WRAPPED_OBSERVATIONS_VERSION,
        )

    # The number of envs

    def limit_num_envs(self, num_envs: int | None) -> None:
        if num_envs is not None:
            self.max_num_envs = num_envs

    def round_num_envs(self, num_envs: int) -> int:
        factory, num_instances = self._instances_for(num_envs)
        return num_instances * factory.rows_per_instance

    def usable_num_envs(self, num_envs: int, runtime: Runtime) -> int:
        return self.round_num_envs(num_envs if self._can_use_several(num_envs, runtime) else 1)

    def num_envs_for_episodes(self, episodes: int, requested: int | None = None) -> int:
        num_envs = min(requested or _MAX_EVALUATION_ENVS, episodes * self.agents_per_episode)
        return min(num_envs, self.max_num_envs or num_envs)

    def _instances_for(self, num_envs: int) -> tuple[EnvFactory, int]:
        """Return the factory and the number of instances that give at least `num_envs` rows, if so many are allowed."""
        factory = self.factory
        num_envs = min(num_envs, self.max_num_envs or num_envs)
        if self.is_resizable_vector_env:
            make = functools.partial(factory.make, **{NUM_ENVS_ARGUMENT: num_envs})
            return factory._replace(make=make, rows_per_instance=num_envs), 1
        if not factory.makes_copies:
            return factory, 1
        return factory, math.ceil(num_envs / factory.rows_per_instance)

    def _can_use_several(self, num_envs: int, runtime: Runtime) -> bool:
        """Return False if the copies in a vector env of this size would disturb or repeat one another."""
        factory, num_instances = self._instances_for(num_envs)
        if self.has_sub_envs and factory.rows_per_instance > 1:
            if self._sub_env_independence is None:
                self._sub_env_independence = self._test_independence(runtime, of_sub_envs=True)
            if self._sub_env_independence is Independence.INDEPENDENT:
                return True  # sub-envs that follow their seeds do so in any number of instances
            if self._sub_env_independence.problem:
                return False
        if num_instances == 1:
            return True
        if self._independence is None:
            self._independence = self._test_independence(runtime, of_sub_envs=False)
        return self._independence.problem is None

    def _test_independence(self, runtime: Runtime, of_sub_envs: bool) -> Independence:
        """Test whether two instances, or two sub-envs of one, are independent. Tell the user if they are not."""
        rows_per_copy = 1 if of_sub_envs else self.factory.rows_per_instance
        factory, num_instances = self._instances_for(2 * rows_per_copy)
        # Whoever asks for workers may do so because the env can crash its process. One worker holds both copies.
        runtime = replace(runtime, workers=1 if runtime.workers and factory.makes_copies else 0)
        try:
            envs = PythonVecEnv(self, factory._replace(reseeds_each_step=True), num_instances, runtime)
        except UnpicklableEnvError:
            return Independence.INDEPENDENT  # the real vector env will report this
        except GameError as error:
            raise second_copy_error(error) from None
        with envs:
            try:
                independence = IndependenceTrial(envs, rows_per_copy, of_sub_envs).run()
            except GameError:
                return Independence.INDEPENDENT  # the real vector env will report the env's fault
            finally:
                self._trial_steps += envs.steps_taken

        if independence.problem:
            if of_sub_envs and not self.is_resizable_vector_env:
                raise InputError(f"{independence.problem}. Give playmill the single env, and not a vector env of it.")
            _log.warning(f"{independence.problem}. So only one copy is played.")
        return independence

    # Making vector envs

    def make_vec_env(self, num_envs: int, runtime: Runtime, expected_steps: float, exact: bool) -> PythonVecEnv:
        """Make a vector env, with the number of workers that pays best unless `runtime` gives one."""
        if not exact and runtime.mode != "checked" and not self._can_use_several(num_envs, runtime):
            num_envs = 1
        factory, num_instances = self._instances_for(num_envs)
        if runtime.mode == "plain":
            return PythonVecEnv(self, factory, num_instances, runtime)

        workers = runtime.workers
        if workers is None:
            workers = 0
            if can_use_workers(num_instances):
                cost = self._measured_step_cost(runtime)
                num_rows = num_instances * factory.rows_per_instance
                workers = best_num_workers(cost, num_instances, num_rows, runtime.threads, expected_steps)
        try:
            if workers and not factory.makes_copies:
                raise UnpicklableEnvError("the object cannot be copied")
            return PythonVecEnv(self, factory, num_instances, replace(runtime, workers=workers))
        except UnpicklableEnvError as error:
            problem = f"A worker cannot make this env ({error})."
            if runtime.workers is not None:
                raise InputError(f"{problem} Name it as FILE.py:NAME, or use --workers 0.") from None
            _log.warning(f"{problem} It runs in this process.")
            return PythonVecEnv(self, factory, num_instances, replace(runtime, workers=0))

    def take_trial_steps(self) -> int:
        steps = self._trial_steps
        self._trial_steps = 0
        return steps

    def seconds_per_step(self, runtime: Runtime) -> float | None:
        if self.is_resizable_vector_env:
            return None
        try:
            return self._measured_step_cost(runtime).typical_seconds
        except UnpicklableEnvError:
            return None  # the real vector env will report this

    def _measured_step_cost(self, runtime: Runtime) -> StepCost:
        if self._step_cost is None:
            # An instance of its own is timed, so that measuring leaves no trace in those that are played.
            factory, _ = self._instances_for(1)
            # Whoever asks for workers may do so because the env can crash its process.
            workers = 1 if runtime.workers and factory.makes_copies else 0
            with PythonVecEnv(self, factory, 1, Runtime(workers=workers, env_timeout=runtime.env_timeout)) as envs:
                self._step_cost = measure_step_cost(envs)
                self._trial_steps += envs.steps_taken
        return self._step_cost
