"""What each joker adds to a build's log strength, and how growth, perishing, the boss and a Planet change that."""

import math

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu.item_options import horizon, rounds_left
from playmill.games.balatro.menu.preview import set_preview_jokers
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.ranked.build import level_gain, rate_build, set_lasting_jokers, trial_strength
from playmill.games.balatro.ranked.state import SHOWN_LOSSES, RankedState

_NO_LOSS = 1.5  # stands in for the loss of a joker that the run does not have
_MODELLED_BOSSES = (c.ARM, c.FLINT, c.MANACLE, c.NEEDLE, c.PLANT, c.WATER)  # besides those that debuff a suit
_PERISH_HORIZON = 6  # a perishable joker counts by the share of so many rounds that it lasts


@kit.rule
def _strength_without(state: RankedState, tables: MenuTables, excluded: int, rounds: float) -> float:
    set_preview_jokers(state, tables, excluded, rounds)
    return trial_strength(state, tables)


@kit.rule
def _sort_losses(state: RankedState) -> None:
    """Summarise the losses in a way that does not depend on the jokers' order."""
    run = state.run
    state.sorted_losses[:] = _NO_LOSS
    state.eternal_loss = _NO_LOSS
    for place in range(run.joker_count):
        loss = max(state.losses[place], -_NO_LOSS)
        if run.jokers[place].is_eternal:
            state.eternal_loss = min(state.eternal_loss, loss)
            continue
        for at in range(SHOWN_LOSSES):
            larger = max(loss, state.sorted_losses[at])
            state.sorted_losses[at] = min(loss, state.sorted_losses[at])
            loss = larger


@kit.rule
def weigh_jokers(state: RankedState, tables: MenuTables) -> None:
    """Update the estimates that change with the jokers. `state.build` must be the run's without a boss."""
    run = state.run
    present = math.log(state.strength)
    has_growth = False
    has_perishable = False
    for place in range(run.joker_count):
        has_growth |= tables.heuristics[run.jokers[place].key].growth != 0
        has_perishable |= run.jokers[place].is_perishable
    grown = _strength_without(state, tables, -1, horizon(state)) if has_growth else present
    state.growth = grown - present

    for place in range(run.joker_count):
        joker = run.jokers[place]
        state.present_losses[place] = present - _strength_without(state, tables, place, 0.0)
        loss = state.present_losses[place]
        if tables.heuristics[joker.key].growth:
            loss = grown - _strength_without(state, tables, place, horizon(state))
        if joker.is_perishable:
            loss *= min(joker.rounds_left / min(rounds_left(state), _PERISH_HORIZON), 1.0)
        state.losses[place] = loss
    _sort_losses(state)

    state.perishing = 0.0
    if has_perishable:
        set_lasting_jokers(state, tables)
        state.perishing = trial_strength(state, tables) - present
    state.boss_effect = 0.0
    curse = tables.rules.entries[run.boss].boss_effect
    if curse >= c.DEBUFFS_SUIT or curse in _MODELLED_BOSSES:
        set_preview_jokers(state, tables, -1, 0.0)
        state.boss_effect = rate_build(state, tables, state.trial, curse) - present
    state.planet_gain = level_gain(state, tables, state.plan)
    state.are_jokers_weighed = True
    state.has_weights = True
