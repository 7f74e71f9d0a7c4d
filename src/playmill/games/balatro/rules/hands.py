"""Playing and discarding cards."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.effects import BY_BOSS, report_step
from playmill.games.balatro.rules.items import FROM_PURPLE_SEAL, add_random_item, has_consumable_room
from playmill.games.balatro.rules.passives import update_jokers
from playmill.games.balatro.rules.piles import choose, destroy_doomed, nth_held
from playmill.games.balatro.rules.poker import classify
from playmill.games.balatro.rules.score import is_blocked, score_hand
from playmill.games.balatro.rules.streams import chance, pick, stream_id
from playmill.games.balatro.rules.triggers import trigger_jokers, trigger_on_card
from playmill.games.balatro.state import Chosen, Run
from playmill.games.balatro.tables import RunTables

_GLASS = stream_id("glass")
_HOOK = stream_id("hook")


@kit.rule
def _destroy_among(run: Run, tables: RunTables, chosen: Chosen) -> None:
    """Destroy the doomed cards, if any of the chosen ones is doomed. This spares a pass over the deck."""
    for place in range(chosen.count):
        if run.deck[chosen.cards[place]].is_doomed:
            destroy_doomed(run, tables)
            return


@kit.rule
def discard(run: Run, tables: RunTables, cards: int, is_hooked: bool) -> None:
    """Discard the held cards in the bitmask `cards`. `is_hooked` says that The Hook does it, and not the player."""
    choose(run, run.chosen, cards, True)
    if not is_hooked:
        trigger_jokers(run, tables, c.DISCARDING)
    for place in range(run.chosen.count):
        card = run.deck[run.chosen.cards[place]]
        run.turn.is_last_card = place == run.chosen.count - 1
        if card.seal == c.PURPLE_SEAL and not card.is_debuffed and has_consumable_room(run):
            add_random_item(run, tables, c.TAROT, FROM_PURPLE_SEAL)
        trigger_on_card(run, tables, c.DISCARDED, card)
    _destroy_among(run, tables, run.chosen)


@kit.rule
def _discard_for_hook(run: Run, tables: RunTables) -> None:
    """Discard up to two random held cards."""
    hooked = 0
    for taken in range(min(2, run.held)):
        hooked |= 1 << nth_held(run, pick(run, tables, _HOOK, run.held - taken), hooked)
    discard(run, tables, hooked, True)
    update_jokers(run, tables)


@kit.rule
def play(run: Run, tables: RunTables, cards: int) -> float:
    """Play the held cards in the bitmask `cards`, and return their score."""
    played = run.played
    run.hands -= 1
    choose(run, played, cards, True)
    if run.curse == c.HOOK and run.held:
        _discard_for_hook(run, tables)
    if run.curse == c.TOOTH:
        run.money -= played.count

    classify(run, played)
    run.plays[played.hand] += 1
    run.round_plays[played.hand] += 1
    run.last_hand = played.hand
    score = 0.0
    if is_blocked(run):
        report_step(tables, BY_BOSS, 0)
        trigger_jokers(run, tables, c.BLOCKED)
    else:
        score = score_hand(run, tables)
    for place in range(played.count):
        card = run.deck[played.cards[place]]
        card.was_played = not played.changed >> place & 1
        if played.scoring >> place & 1 and not is_blocked(run):
            trigger_on_card(run, tables, c.MAY_DESTROY, card)
            if card.enhancement == c.GLASS and not card.is_debuffed and chance(run, tables, _GLASS, 4):
                card.is_doomed = True
    _destroy_among(run, tables, played)
    trigger_jokers(run, tables, c.AFTER)
    run.hands_used += 1
    run.hands_played += 1
    played.count = 0
    return score
