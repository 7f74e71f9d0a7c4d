"""rejax, with gymnax's CartPole. Compiling is not counted as training, and JAX keeps what it compiles."""

import functools
import json
import sys

import gymnax
import jax
from rejax import PPO
from rejax.evaluate import evaluate
from serving import EPISODES, LONGEST, serve, timed, until_solved

jax.config.update("jax_compilation_cache_dir", f"{sys.prefix}/compiled")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

SOLVING = {"hidden": [64, 64], "num_envs": 64, "num_steps": 32, "num_minibatches": 4, "update_epochs": 4}
SOLVING |= {"learning_rate": 3e-3}


class FiveValues:
    """gymnax returns two end flags, where rejax expects one."""

    def __init__(self, env):
        self._env = env

    def __getattr__(self, name):
        return getattr(self._env, name)

    def __deepcopy__(self, memo):
        return self

    def step(self, *arguments):
        observation, state, reward, terminated, truncated, info = self._env.step(*arguments)
        return observation, state, reward, terminated | truncated, info


def make(hidden, update_epochs, activation="tanh", **setting):
    env, parameters = gymnax.make("CartPole-v1")
    return PPO.create(
        env=FiveValues(env),
        env_params=parameters,
        agent_kwargs={"hidden_layer_sizes": hidden, "activation": activation},
        num_epochs=update_epochs,
        skip_initial_evaluation=True,
        **setting,
    ).replace(eval_callback=lambda *_: ())


@functools.cache
def compiled_run(setting):
    setting = json.loads(setting)
    return jax.jit(make(**setting, eval_freq=setting["total_timesteps"]).train).lower(jax.random.PRNGKey(0)).compile()


def train(**setting):
    run = compiled_run(json.dumps(setting))
    return setting["total_timesteps"] / timed(lambda: jax.block_until_ready(run(jax.random.PRNGKey(0))))


def solve(seed, **changes):
    algorithm = make(**SOLVING | changes)
    states = [jax.jit(algorithm.init_state)(jax.random.PRNGKey(seed))]
    iterate = jax.jit(algorithm.train_iteration).lower(states[0]).compile()

    @jax.jit
    def mean_return(state):
        act, key = algorithm.make_act(state), jax.random.fold_in(state.rng, 1)
        return evaluate(act, key, algorithm.env, algorithm.env_params, EPISODES, LONGEST)[1].mean()

    return until_solved(
        lambda: states.append(jax.block_until_ready(iterate(states.pop()))), lambda: float(mean_return(states[0]))
    )


if __name__ == "__main__":
    serve(train, solve)
