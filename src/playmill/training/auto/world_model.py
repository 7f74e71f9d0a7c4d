"""The choices for a run with a world model. Real steps are dear, so none is taken in order to make them."""

from playmill.algorithms.world_model.table import why_not_modelable
from playmill.training.auto.recipe import power_of_two
from playmill.training.draft import DraftConfig

_TOTAL_TIMESTEPS = 20_000
_MAX_ITERATION_STEPS = 4096  # real ones
_SHORT_ITERATION_STEPS = 256
_MIN_STEP_SECONDS = 0.002  # from which a world model is suggested


def choose_for_world_model(draft: DraftConfig) -> None:
    """Choose everything but the network."""
    if draft.config.minutes is None:
        draft.choose(total_timesteps=_TOTAL_TIMESTEPS)
    config = draft.config
    draft.choose(num_envs=1)
    # A time limit cuts the real play of an iteration short by itself.
    real_steps = _MAX_ITERATION_STEPS if config.total_timesteps is None else config.total_timesteps**0.8 / 5
    draft.choose(num_steps=power_of_two(real_steps / draft.config.num_envs, 1, _MAX_ITERATION_STEPS))
    if draft.game.steps_in_python and draft.config.num_envs > 1:
        draft.choose(workers=min(config.runtime().threads, draft.config.num_envs))

    # A short run takes fewer and larger steps in the model, since it has less to learn from it.
    is_short = real_steps < _SHORT_ITERATION_STEPS
    draft.choose(imagined_steps=2**17 if is_short else 2**19, learning_rate=0.01 if is_short else 0.003)
    draft.choose(optimizer="muon", weight_decay=0.03, max_kl=0.02, num_minibatches=8, update_epochs=1, gae_lambda=0.9)

    layout = draft.game.action_layout
    if draft.is_open("gamma"):  # a discount that somebody gives is used as it is
        draft.choose(gamma=0.997 if layout.has_choices else 0.99, fit_gamma=True)
        if not layout.has_choices:
            draft.choose(initial_gamma=0.98)
    if layout.has_choices:
        draft.choose(ent_coef=0.2, ent_decay=2.0, barrier_coef=0.002)
    else:
        # Without a lasting barrier, an action sticks at a bound in states that the latest policy seldom meets.
        draft.choose(ent_coef=0.0, barrier_coef=0.02)
    if layout.num_reals:
        draft.choose(initial_std=0.7, short_episodes=True)
    draft.choose(eval_episodes=5, final_episodes=100)
    if draft.is_open("final_episodes"):
        draft.choose(eval_seconds=60.0)


def suggest_world_model(draft: DraftConfig, step_seconds: float) -> None:
    """Say so if an env's steps take long enough for a world model to pay."""
    if step_seconds >= _MIN_STEP_SECONDS and why_not_modelable(draft.game) is None:
        draft.reasons.append(
            f"This env is slow, at {1 / step_seconds:,.3g} steps a second. With --world-model, training would "
            "learn a model of it, and need far fewer of its steps."
        )
