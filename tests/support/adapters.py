"""What must hold for any compiled game as a Gymnasium env."""

import numpy as np
from gymnasium.vector import AutoresetMode

from playmill.envs.compiled import CompiledVecEnv


def legal_action(env):
    """A random one for each of the env's games, by part name, drawn in a copy."""
    original = env._guarded.envs
    vec_env = vars(env).get("twin") or vars(env).setdefault("twin", CompiledVecEnv(original.game, original.num_envs))
    vec_env.restore(original.snapshot())
    vec_env.agent_rngs.splitmix_word[:] = env.action_space.np_random.integers(2**63, size=vec_env.num_envs)
    vec_env.sample_actions()
    parts = np.asarray(vec_env.action_records)
    return {name: parts[name].copy() for name in parts.dtype.names}, vec_env.masks


def in_space_form(action, space):
    if hasattr(space, "spaces"):
        return {name: action[name].reshape(part.shape).astype(part.dtype) for name, part in space.items()}
    return np.column_stack(list(action.values())).reshape(space.shape).astype(space.dtype)


def assert_same_play(native, synced, steps):
    seeds = [3, 1, 4, 15, 9]
    native.action_space.seed(0)
    np.testing.assert_equal(native.reset(seed=seeds), synced.reset(seed=seeds))
    for step in range(steps):
        np.testing.assert_equal(native.action_masks(), np.array(synced.call("action_masks")))
        legal = in_space_form(legal_action(native)[0], native.action_space)
        action = legal if step % 3 else native.action_space.sample()
        (*ours, infos), (*theirs, their_infos) = native.step(action), synced.step(action)
        np.testing.assert_equal(ours, theirs)
        assert native.observation_space.contains(ours[0])
        for each in (infos, their_infos):
            each["final_obs"] = list(each.get("final_obs", []))
            each.get("final_info", {}).pop("illegal_action", None)  # a step that ends an episode was legal
            each.get("final_info", {}).pop("_illegal_action", None)
        np.testing.assert_equal(infos, their_infos)
        if native.metadata["autoreset_mode"] == AutoresetMode.DISABLED and (ended := ours[2] | ours[3]).any():
            np.testing.assert_equal(*(envs.reset(options={"reset_mask": ended}) for envs in (native, synced)))


def assert_guarded(env, steps):
    env.action_space.seed(0)
    observation, _ = env.reset(seed=0)
    vec_env, is_real = env._guarded.envs, env._guarded.actions.is_real
    first = next(iter(vec_env.game.action))
    for _ in range(steps):
        action, masks = legal_action(env)
        assert env.action_masks()[masks[0, np.repeat(~is_real, env._guarded.actions.widths)]].all()

        wrong = [np.nan, np.inf] if is_real[0] else [-1, 0.5, 2**32, env._guarded.actions.widths[0], np.nan]
        wrong += [] if is_real[0] else np.flatnonzero(~masks[0, : env._guarded.actions.widths[0]])[:3].tolist()
        before = vec_env.snapshot()
        for value in wrong:
            result = env.step(action | {first: np.full(action[first].shape, value)})
            np.testing.assert_equal(result, (observation, 0, False, False, {"illegal_action": True}))
        np.testing.assert_equal(vec_env.state_arrays(), before)

        observation, _, terminated, truncated, info = env.step(action)
        assert not info["illegal_action"]
        assert ("is_success" in info) == (terminated or truncated)
        if terminated or truncated:
            observation, _ = env.reset()
