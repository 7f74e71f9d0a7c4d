"""The choices for a game of several players: whether to learn from search, and how to keep play varied."""

from playmill.search.tree import why_not_searchable
from playmill.training.auto.random_play import RandomPlayRecord
from playmill.training.draft import DraftConfig
from playmill.training.effects import PPO_ONLY_SETTINGS

_SIMULATIONS = 16
_MAX_OPENING_MOVES = 24
_MAX_UNDISCOUNTED_LENGTH = 100  # decisions

# Whoever gives one of these wants plain PPO.
_PPO_SETTINGS = (*PPO_ONLY_SETTINGS, "opponent", "memory", "frames", "time_gate")


def choose_search(draft: DraftConfig) -> None:
    """Learn from tree search wherever the game and the other settings allow it."""
    config = draft.config
    differs = [name for name in _PPO_SETTINGS if getattr(config, name) != getattr(draft.defaults, name)]
    is_free = not differs and not any(name in draft.layers.requested for name in _PPO_SETTINGS)
    if is_free and why_not_searchable(draft.game) is None:
        draft.choose(simulations=_SIMULATIONS)


def choose_self_play(draft: DraftConfig, record: RandomPlayRecord | None) -> None:
    """Replace those of the choices for one player that do not suit a game of several."""
    game = draft.game
    config = draft.config
    if game.cooperative:
        draft.choose(pool_share=0.0)
        return

    lengths = record.episode_lengths if record else ()
    is_short = len(lengths) > 0 and max(lengths) <= _MAX_UNDISCOUNTED_LENGTH
    if config.opponent is not None:
        return
    if game.perfect_information and len(lengths):
        draft.choose(opening_moves=min(round(sum(lengths) / len(lengths)), _MAX_OPENING_MOVES))
    if config.simulations:
        draft.choose(gamma=0.99, initial_gamma=None, gae_lambda=0.8, ent_coef=0.0, ent_decay=0.0, barrier_coef=0.0)
        draft.choose(recompute_advantages=False, max_kl=None)
    elif game.needs_mixed_strategy:
        if is_short and record is not None and not record.truncated.any():
            draft.choose(gamma=1.0, initial_gamma=None)
        if draft.is_open("ent_coef"):  # a weight that somebody gives decays to 0, as in any other game
            draft.choose(ent_coef=0.2, final_ent_coef=0.02)
