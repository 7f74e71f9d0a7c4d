"""The conditions and results of a joker's effect, as its `EffectRow` describes them."""

from typing import Any

from playmill import kit
from playmill.games.balatro.rules.cards import has_suit, is_face, rank_of
from playmill.games.balatro.rules.items import add_random_item, has_consumable_room
from playmill.games.balatro.rules.streams import chance_share
from playmill.games.balatro.state import Card, Item, Run
from playmill.games.balatro.tables import EffectRow, RunTables
from playmill.kit.lowlevel import compiled_as

# The causes of a step of scoring, and the number that `report_step` passes with each.
BY_HAND = 0  # the hand type
BY_BOSS = 1  # 0 if the boss blocks the hand, and 1 if it changes it
BY_CARD = 2  # the scored card's index in the deck
BY_HELD = 3  # the held card's index in the deck
BY_ITEM = 4  # the key of a joker or Planet
BY_EDITION = 5  # the key of the joker that has the edition
BY_PLASMA = 6


@compiled_as(lambda tables, cause, number: None)
def report_step(tables: Any, cause: int, number: int) -> None:
    """Tell `tables.listener`, if there is one, that a step of scoring is done. Compiled code leaves this out."""
    if hasattr(tables, "listener"):
        tables.listener(cause, number)


@kit.rule
def effect_source(run: Run, tables: RunTables, place: int, event: int, card: Card) -> int:
    """Return the place of the joker whose effect the one at `place` triggers now: its own, or one that it copies.

    Returns -1 if there is no effect at this event, or if a condition other than chance fails.
    """
    is_inactive = run.acts_as[place] < 0
    source = place if is_inactive else run.acts_as[place]
    entry = tables.entries[run.jokers[source].key]
    if not entry.events >> event & 1 or run.jokers[place].is_doomed or run.jokers[source].is_doomed:
        return -1
    effect = tables.effects[entry.number, event]
    if (is_inactive and not effect.even_debuffed) or (source != place and not effect.copied):
        return -1
    if effect.ranks and (card.is_debuffed or not effect.ranks >> rank_of(card) & 1):
        return -1
    if (effect.suit >= 0 and not has_suit(run, card, effect.suit)) or (effect.face and not is_face(run, card)):
        return -1
    if effect.enhancement and card.enhancement != effect.enhancement:
        return -1
    if effect.hand >= 0 and not run.played.contains >> effect.hand & 1:
        return -1
    return source


@kit.rule
def apply_effect(run: Run, tables: RunTables, effect: EffectRow, joker: Item, amount: float) -> int:
    """Roll an effect's chance and apply its results, each times `amount`. Returns `effect.gives * amount`."""
    if amount == 0 or (effect.creates and not has_consumable_room(run)):
        return 0
    # This is 0 or 1, except in a preview, where it is the probability.
    share = chance_share(run, tables, effect.stream, effect.odds) if effect.odds else 1.0
    if share == 0:
        return 0
    turn = run.turn
    turn.chips += effect.chips * amount
    turn.mult += effect.mult * amount
    turn.has_acted = True
    if effect.times:
        turn.mult *= effect.times * amount * share + (1 - share)
    run.money += int(effect.money * amount * share)
    if effect.grow:
        joker.counter += effect.grow * amount
        joker.is_doomed = joker.counter <= effect.gone_at
    if effect.creates:
        add_random_item(run, tables, effect.creates, effect.source)
    return int(effect.gives * amount)


@kit.rule
def trigger_simple_effects(run: Run, tables: RunTables, event: int, card: Card) -> None:
    """Trigger the jokers at an event that a joker's own rule can cause, such as CARD_ADDED.

    Compiled rules cannot recurse, so effects at these events have no `rule`, and this function calls none.
    """
    if not run.listeners[event]:
        return
    for place in range(run.joker_count):
        if not run.jokers[place].is_arriving and effect_source(run, tables, place, event, card) == place:
            joker = run.jokers[place]
            apply_effect(run, tables, tables.effects[tables.entries[joker.key].number, event], joker, 1.0)
