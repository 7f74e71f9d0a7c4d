"""Triggering the jokers at an event."""

from playmill import kit
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.jokers.spec import ARGUMENTS
from playmill.games.balatro.rules.effects import BY_ITEM, apply_effect, effect_source, report_step
from playmill.games.balatro.state import Card, Run
from playmill.games.balatro.tables import RunTables
from playmill.kit.lowlevel import rule_table

JOKER_RULES = [effect.rule for joker in JOKERS for effect in joker.effects if effect.rule]
# One jump table calls them all, so the rules of a run need not name any joker.
_run_rule = rule_table(JOKER_RULES, ARGUMENTS)


@kit.rule
def _trigger_places(run: Run, tables: RunTables, event: int, card: Card, places: int) -> int:
    """Trigger the jokers in the bitmask `places` from left to right, and return the sum of their `gives`."""
    total = 0
    while places:
        place = kit.lowest_bit(places)
        places &= places - 1
        source = effect_source(run, tables, place, event, card)
        if source >= 0:
            joker = run.jokers[source]
            run.turn.place = place
            effect = tables.effects[tables.entries[joker.key].number, event]
            amount = joker.counter if effect.by_counter else 1.0
            if effect.rule >= 0:
                amount = _run_rule(effect.rule, (run, tables, joker, card))
            total += apply_effect(run, tables, effect, joker, amount)
            report_step(tables, BY_ITEM, run.jokers[place].key)
    return total


@kit.rule
def trigger_on_card(run: Run, tables: RunTables, event: int, card: Card) -> int:
    """Trigger every joker at an event that is about a card, and return the sum of their `gives`."""
    return _trigger_places(run, tables, event, card, run.listeners[event]) if run.listeners[event] else 0


@kit.rule
def trigger_one_joker(run: Run, tables: RunTables, event: int, place: int) -> None:
    """Trigger the joker at `place` at an event without a card."""
    if run.listeners[event] >> place & 1:
        _trigger_places(run, tables, event, run.spare.card, 1 << place)


@kit.rule
def trigger_jokers(run: Run, tables: RunTables, event: int) -> int:
    """Trigger every joker at an event without a card, and return the sum of their `gives`."""
    return trigger_on_card(run, tables, event, run.spare.card)
