"""rejax's side of the comparison, on gymnax's CartPole. Compiling is cached on disk, and not counted as training."""

import functools
import json
import sys

import gymnax
import jax
from rejax import PPO
from rejax.evaluate import evaluate
from serving import EVAL_EPISODES, MAX_EPISODE_STEPS, serve, timed, train_until_solved

jax.config.update("jax_compilation_cache_dir", f"{sys.prefix}/compiled")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

SOLVE_SETTINGS = {
    "hidden": [64, 64],
    "num_envs": 64,
    "num_steps": 32,
    "num_minibatches": 4,
    "update_epochs": 4,
    "learning_rate": 3e-3,
}


class DoneFlagWrapper:
    """Merges the `terminated` and `truncated` of a gymnax env into the single `done` that rejax expects."""

    def __init__(self, env):
        self._env = env

    def __getattr__(self, name):
        return getattr(self._env, name)

    def __deepcopy__(self, memo):
        return self

    def step(self, *arguments):
        observation, state, reward, terminated, truncated, info = self._env.step(*arguments)
        return observation, state, reward, terminated | truncated, info


def make_ppo(hidden, update_epochs, activation="tanh", **settings):
    """Return rejax's PPO for CartPole, with its own evaluations turned off."""
    env, env_params = gymnax.make("CartPole-v1")
    ppo = PPO.create(
        env=DoneFlagWrapper(env),
        env_params=env_params,
        agent_kwargs={"hidden_layer_sizes": hidden, "activation": activation},
        num_epochs=update_epochs,
        skip_initial_evaluation=True,
        **settings,
    )
    return ppo.replace(eval_callback=lambda *_: ())


@functools.cache
def compile_training(settings_json):
    """Compile a whole training run. The settings come as JSON because the cache needs a hashable key."""
    settings = json.loads(settings_json)
    ppo = make_ppo(**settings, eval_freq=settings["total_timesteps"])
    return jax.jit(ppo.train).lower(jax.random.PRNGKey(0)).compile()


def train(**settings):
    """Train on CartPole, and return the steps per second."""
    run = compile_training(json.dumps(settings))
    return settings["total_timesteps"] / timed(lambda: jax.block_until_ready(run(jax.random.PRNGKey(0))))


def solve(seed, **changes):
    """Train until CartPole is solved, and return the result of `train_until_solved`."""
    ppo = make_ppo(**SOLVE_SETTINGS | changes)
    state = jax.jit(ppo.init_state)(jax.random.PRNGKey(seed))
    compiled_iteration = jax.jit(ppo.train_iteration).lower(state).compile()

    def iterate():
        nonlocal state
        state = jax.block_until_ready(compiled_iteration(state))

    @jax.jit
    def mean_return(train_state):
        act = ppo.make_act(train_state)
        key = jax.random.fold_in(train_state.rng, 1)
        returns = evaluate(act, key, ppo.env, ppo.env_params, EVAL_EPISODES, MAX_EPISODE_STEPS)[1]
        return returns.mean()

    return train_until_solved(iterate, lambda: float(mean_return(state)))


if __name__ == "__main__":
    serve(train, solve)
