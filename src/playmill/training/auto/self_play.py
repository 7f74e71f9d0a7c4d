"""The choices for a game of several players: whether to learn from search, and how to keep play varied."""

import numpy as np

from playmill.search.tree import why_not_searchable
from playmill.training.auto.random_play import RandomPlayRecord
from playmill.training.auto.recipe import round_to_two_digits
from playmill.training.draft import DraftConfig
from playmill.training.effects import PPO_ONLY_SETTINGS

# Whoever gives one of these wants plain PPO.
_PPO_SETTINGS = (*PPO_ONLY_SETTINGS, "opponent", "memory", "frames", "time_gate")

_SIMULATIONS = 16
_MAX_OPENING_MOVES = 32
# Shares of a random game's length. Search's random moves avoid blunders, so its games last longer.
_SEARCH_OPENING_SHARE = 1.5
_PLAIN_OPENING_SHARE = 0.5
_MAX_UNDISCOUNTED_LENGTH = 100  # decisions

_MIXED_ENT_COEF = 0.2
_FINAL_ENT_COEF = 0.08  # in a run of up to `_REFERENCE_STEPS`. A longer one has less noise to hold down.
_REFERENCE_STEPS = 500_000
_MAX_MIXED_EPOCHS = 2
_MIXED_RATE_SHARE = 0.5  # of the usual learning rate
_MAX_MIXED_LEARNING_RATE = 2e-3
_MAX_OPTIMISM = 4.0
# The most for optimism × an iteration's gradient steps × the learning rate. Far beyond it, training oscillates.
_MAX_EXTRAPOLATION = 0.1


def choose_search(draft: DraftConfig) -> None:
    """Learn from tree search wherever the game and the other settings allow it."""
    is_given = any(name in draft.layers.requested for name in _PPO_SETTINGS)
    differs = any(getattr(draft.config, name) != getattr(draft.defaults, name) for name in _PPO_SETTINGS)
    if is_given or differs or not draft.is_open("simulations"):
        return
    if why_not_searchable(draft.game.for_training(), mode=draft.config.runtime(draft.debug).mode) is None:
        draft.choose(simulations=_SIMULATIONS)


def choose_self_play(draft: DraftConfig, record: RandomPlayRecord | None, steps: float) -> None:
    """Replace those of the choices for one player that do not suit self-play."""
    game = draft.game
    if draft.config.opponent is not None:
        return
    if game.cooperative:
        draft.choose(pool_share=0.0)
    elif game.needs_mixed_strategy:
        _choose_for_mixed_strategies(draft, record, steps)
    elif record is not None and len(record.episode_lengths):
        share = _SEARCH_OPENING_SHARE if draft.config.simulations else _PLAIN_OPENING_SHARE
        moves = game.players * float(np.mean(record.episode_lengths))
        draft.choose(opening_moves=min(round(share * moves), _MAX_OPENING_MOVES))

    if draft.config.simulations:
        draft.choose(gamma=0.99, initial_gamma=None, gae_lambda=0.8, vf_coef=1.0)
        draft.choose(ent_coef=0.0, ent_decay=0.0, barrier_coef=0.0, recompute_advantages=False, max_kl=None)


def _choose_for_mixed_strategies(draft: DraftConfig, record: RandomPlayRecord | None, steps: float) -> None:
    """Regularise strongly and take small steps, since an equilibrium is a balance that large ones overshoot."""
    rate = min(_MIXED_RATE_SHARE * draft.config.learning_rate, _MAX_MIXED_LEARNING_RATE)
    draft.choose(learning_rate=round_to_two_digits(rate), gae_lambda=0.95)
    if draft.is_open("update_epochs"):
        draft.choose(update_epochs=min(draft.config.update_epochs, _MAX_MIXED_EPOCHS), recompute_advantages=False)

    config = draft.config
    update_size = config.update_epochs * config.num_minibatches * config.learning_rate
    draft.choose(optimism=round_to_two_digits(min(_MAX_EXTRAPOLATION / max(update_size, 1e-9), _MAX_OPTIMISM)))
    if draft.is_open("ent_coef"):  # a weight that somebody gives decays to 0, as in any other game
        final_ent_coef = _FINAL_ENT_COEF * min(_REFERENCE_STEPS / steps, 1) ** 0.1
        draft.choose(ent_coef=_MIXED_ENT_COEF, final_ent_coef=round_to_two_digits(final_ent_coef))
    if record is None or not len(record.episode_lengths) or record.truncated.any():
        return
    if record.episode_lengths.max() <= _MAX_UNDISCOUNTED_LENGTH:  # a discount would change the equilibrium
        draft.choose(gamma=1.0, initial_gamma=None)
