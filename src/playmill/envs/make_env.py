"""Makes a vector env or a simulator from an `EnvSpec`."""

from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.python.spec import PythonEnvSpec
from playmill.envs.runtime import Runtime
from playmill.envs.simulator import Simulator
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.kit.entry_points import RuleMode


def make_vec_env(
    spec: EnvSpec,
    num_envs: int,
    runtime: Runtime,
    *,
    expected_steps: float = 0,
    discount: float = 1.0,
    exact: bool = False,
) -> VecEnv:
    """Make a vector env, which must be reset before it is stepped. If `spec.can_snapshot`, it is a `Simulator`.

    Args:
        spec: The env.
        num_envs: The size to ask for. The actual size is what `spec.usable_num_envs` returns for it.
        runtime: The threads, workers and time limit.
        expected_steps: About how many transitions will be made. It decides whether workers are worth starting.
        discount: The discount of potential-based shaping, which should be the learner's.
        exact: Skip the trial of whether copies are independent. The size then comes from `spec.round_num_envs`.
    """
    if isinstance(spec, PythonEnvSpec):
        return spec.make_vec_env(num_envs, runtime, expected_steps, exact)
    assert spec.compiled_game is not None
    return CompiledVecEnv(spec.compiled_game, num_envs, runtime.threads, discount, runtime.mode)


def make_simulator(
    spec: EnvSpec, num_envs: int, threads: int = 1, discount: float = 1.0, mode: RuleMode = "compiled"
) -> Simulator:
    """Make a simulator of an env that `can_snapshot`. It needs no closing."""
    if spec.compiled_game is None:
        raise TypeError("This env has no snapshots.")
    return CompiledVecEnv(spec.compiled_game, num_envs, threads, discount, mode)
