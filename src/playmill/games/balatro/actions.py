"""Moves as an agent's action, in the compact and the classic layout."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.episode import attempt
from playmill.games.balatro.rules import legality
from playmill.games.balatro.state import MAX_CONSUMABLES, MAX_HELD, MAX_JOKERS, Book, Run
from playmill.kit import count_bits
from playmill.kit.typing import Part

_SWITCHES = max(MAX_HELD, MAX_CONSUMABLES, MAX_JOKERS)
_VERB_COUNT = len(t.VERBS)
_CARDS, _END = 3, 1 + 2 * _SWITCHES  # slots: the compact layout's first switch, and one past all of either

COMPACT: dict[str, Part] = {
    "type": kit.Choice(t.VERBS),
    "index": kit.Choice(MAX_CONSUMABLES),
    "option": kit.Choice(MAX_JOKERS),
    "cards": kit.Switches(MAX_HELD),
}
CLASSIC: dict[str, Part] = {
    "type": kit.Choice(t.VERBS),
    "first": kit.Switches(_SWITCHES),
    "second": kit.Switches(_SWITCHES),
}


@kit.rule
def _bits(switches: kit.Array[int], count: int) -> int:
    bits = 0
    for place in range(count):
        bits |= (switches[place] != 0) << place
    return bits


@kit.rule
def _mask_verbs(run: Run, book: Book, mask: kit.Mask) -> None:
    for verb in range(_VERB_COUNT):
        mask[verb] = legality.allows_verb(run, book, verb)


@kit.rule
def _indices(run: Run, book: Book, verb: int) -> int:
    """The legal ones, as bits."""
    found = 0
    for index in range(legality.index_count(run, verb)):
        found |= legality.allows_index(run, book, verb, index) << index
    return found


@kit.rule
def _options(run: Run, book: Book, verb: int, index: int) -> int:
    found = 0
    for option in range(legality.option_count(run, verb)):
        found |= legality.allows_option(run, book, verb, index, option) << option
    return found


@kit.rule
def _mask_switch(limits: tuple[int, int, int, int], chosen: int, place: int, mask: kit.Mask) -> bool:
    """So that the later switches can still make a legal set. Returns whether it or any of those may be on."""
    least, most, eligible, forced = limits
    count = count_bits(chosen)
    mask[0] = not forced >> place & 1 and count + count_bits(eligible >> place + 1) >= least
    mask[1] = eligible >> place & 1 == 1 and count + 1 + (forced >> place > 1) <= most
    return count < most and eligible >> place > 0


@kit.rule
def compact_legal(run: Run, book: Book, action: kit.Action, slot: int, mask: kit.Mask) -> int:
    place, verb = slot - _CARDS, action.type
    if place >= 0:
        limits = legality.card_limits(run, book, verb, action.index)
        return 0 if _mask_switch(limits, _bits(action.cards, place), place, mask) else _END
    if slot == 0:
        _mask_verbs(run, book, mask)
    elif legality.takes_index(verb) if slot == 1 else legality.takes_option(verb):
        allowed = _indices(run, book, verb) if slot == 1 else _options(run, book, verb, action.index)
        for option in range(len(mask)):
            mask[option] = allowed >> option & 1 == 1
    else:
        return _CARDS if legality.takes_cards(verb) else _END
    return 0


@kit.rule
def compact_step(run: Run, book: Book, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    verb = action.type
    option = action.option if legality.takes_option(verb) else 0
    cards = _bits(action.cards, run.held) if legality.takes_cards(verb) else 0
    return attempt(run, book, verb, action.index, option, cards, reward)


@kit.rule
def _only(switches: kit.Array[int], count: int) -> int:
    """The one that is on, or else -1."""
    bits = _bits(switches, count)
    return count_bits(bits - 1) if count_bits(bits) == 1 else -1


@kit.rule
def classic_legal(run: Run, book: Book, action: kit.Action, slot: int, mask: kit.Mask) -> int:
    if slot == 0:
        _mask_verbs(run, book, mask)
        return 0
    verb = action.type
    if slot <= _SWITCHES:
        if not legality.takes_index(verb):
            limits = legality.card_limits(run, book, verb, 0)
            return 0 if _mask_switch(limits, _bits(action.first, slot - 1), slot - 1, mask) else _END
        limits = 1, 1, _indices(run, book, verb), 0
        return 0 if _mask_switch(limits, _bits(action.first, slot - 1), slot - 1, mask) else _SWITCHES + 1
    place, index = slot - 1 - _SWITCHES, _only(action.first, legality.index_count(run, verb))
    if verb == t.MOVE_JOKER:
        limits = 1, 1, _options(run, book, verb, index), 0
    elif verb == t.BUY_CARD:
        options = _options(run, book, verb, index)
        limits = 1 - (options & 1), 1, options >> 1, 0
    else:
        limits = legality.card_limits(run, book, verb, index) if index >= 0 else (0, 0, 0, 0)
    return 0 if _mask_switch(limits, _bits(action.second, place), place, mask) else _END


@kit.rule
def classic_step(run: Run, book: Book, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    verb, option, cards = action.type, 0, 0
    if legality.takes_cards(verb):
        cards = _bits(action.second, run.held) if legality.takes_index(verb) else _bits(action.first, run.held)
    elif legality.takes_option(verb):
        option = _only(action.second, run.joker_count) if verb == t.MOVE_JOKER else action.second[0]
    return attempt(run, book, verb, _only(action.first, legality.index_count(run, verb)), option, cards, reward)
