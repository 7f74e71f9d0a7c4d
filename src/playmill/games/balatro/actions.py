"""The actions and masks of the compact and classic layouts.

An action is chosen slot by slot: first the verb, and then each of its arguments. A `legal` rule writes one slot's
mask, given the slots before it. It returns 0 to go on to the next slot, or the number of a later slot to skip to.
Skipped slots keep the value 0.
"""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.episode import attempt
from playmill.games.balatro.rules import legality
from playmill.games.balatro.state import MAX_CONSUMABLES, MAX_HELD, MAX_JOKERS, Run
from playmill.games.balatro.tables import RunTables
from playmill.kit.typing import Part

_SWITCHES = max(MAX_HELD, MAX_CONSUMABLES, MAX_JOKERS)
_VERB_COUNT = len(c.VERBS)
_FIRST_CARD_SLOT = 3  # of the compact layout
_END_SLOT = 1 + 2 * _SWITCHES  # past the last slot of either layout

COMPACT: dict[str, Part] = {
    "type": kit.Choice(c.VERBS),
    "index": kit.Choice(MAX_CONSUMABLES),
    "option": kit.Choice(MAX_JOKERS),
    "cards": kit.Switches(MAX_HELD),
}
# If the verb takes an index, `first` holds the index and `second` the option or cards. Otherwise `first` holds cards.
CLASSIC: dict[str, Part] = {
    "type": kit.Choice(c.VERBS),
    "first": kit.Switches(_SWITCHES),
    "second": kit.Switches(_SWITCHES),
}


@kit.rule
def _bits(switches: kit.Array[int], count: int) -> int:
    """Return the first `count` switches as a bitmask."""
    bits = 0
    for place in range(count):
        bits |= (switches[place] != 0) << place
    return bits


@kit.rule
def _mask_verbs(run: Run, tables: RunTables, mask: kit.Mask) -> None:
    for verb in range(_VERB_COUNT):
        mask[verb] = legality.allows_verb(run, tables, verb)


@kit.rule
def _indices(run: Run, tables: RunTables, verb: int) -> int:
    """Return a bitmask of the legal indices for a verb."""
    found = 0
    for index in range(legality.index_count(run, verb)):
        found |= legality.allows_index(run, tables, verb, index) << index
    return found


@kit.rule
def _options(run: Run, tables: RunTables, verb: int, index: int) -> int:
    """Return a bitmask of the legal options for a verb and index."""
    found = 0
    for option in range(legality.option_count(run, verb)):
        found |= legality.allows_option(run, tables, verb, index, option) << option
    return found


@kit.rule
def _mask_switch(limits: tuple[int, int, int, int], chosen: int, place: int, mask: kit.Mask) -> bool:
    """Mask one switch so that the later ones can still complete a legal set.

    `limits` is a result of `legality.card_limits`, and `chosen` is a bitmask of the earlier switches that are on.
    Returns whether this switch or a later one may be on.
    """
    min_count, max_count, eligible, forced = limits
    count = kit.count_bits(chosen)
    eligible_later = kit.count_bits(eligible >> (place + 1))
    forced_later = forced >> place > 1
    mask[0] = not forced >> place & 1 and count + eligible_later >= min_count
    mask[1] = eligible >> place & 1 == 1 and count + 1 + forced_later <= max_count
    return count < max_count and eligible >> place > 0


@kit.rule
def compact_legal(run: Run, tables: RunTables, action: kit.Action, slot: int, mask: kit.Mask) -> int:
    """Mask one slot of a compact action: the verb, the index, the option or a card."""
    verb = action.type
    if slot >= _FIRST_CARD_SLOT:
        place = slot - _FIRST_CARD_SLOT
        limits = legality.card_limits(run, tables, verb, action.index)
        return 0 if _mask_switch(limits, _bits(action.cards, place), place, mask) else _END_SLOT
    if slot == 0:
        _mask_verbs(run, tables, mask)
        return 0
    if slot == 1 and legality.takes_index(verb):
        allowed = _indices(run, tables, verb)
    elif slot == 2 and legality.takes_option(verb):
        allowed = _options(run, tables, verb, action.index)
    else:
        return _FIRST_CARD_SLOT if legality.takes_cards(verb) else _END_SLOT
    for option in range(len(mask)):
        mask[option] = allowed >> option & 1 == 1
    return 0


@kit.rule
def compact_step(run: Run, tables: RunTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Make the move that a compact action describes."""
    verb = action.type
    option = action.option if legality.takes_option(verb) else 0
    cards = _bits(action.cards, run.held) if legality.takes_cards(verb) else 0
    return attempt(run, tables, verb, action.index, option, cards, reward)


@kit.rule
def _only_switch(switches: kit.Array[int], count: int) -> int:
    """Return the place of the one switch that is on, or -1 if there is not exactly one."""
    bits = _bits(switches, count)
    return kit.count_bits(bits - 1) if kit.count_bits(bits) == 1 else -1


@kit.rule
def classic_legal(run: Run, tables: RunTables, action: kit.Action, slot: int, mask: kit.Mask) -> int:
    """Mask one slot of a classic action: the verb, or a switch of `first` or `second`."""
    if slot == 0:
        _mask_verbs(run, tables, mask)
        return 0
    verb = action.type
    if slot <= _SWITCHES:
        place = slot - 1
        if legality.takes_index(verb):
            limits = 1, 1, _indices(run, tables, verb), 0
            next_slot = 1 + _SWITCHES
        else:
            limits = legality.card_limits(run, tables, verb, 0)
            next_slot = _END_SLOT
        return 0 if _mask_switch(limits, _bits(action.first, place), place, mask) else next_slot

    place = slot - 1 - _SWITCHES
    index = _only_switch(action.first, legality.index_count(run, verb))
    if verb == c.MOVE_JOKER:
        limits = 1, 1, _options(run, tables, verb, index), 0
    elif verb == c.BUY_CARD:  # the first switch means "buy and use", and must be on if the card cannot be kept
        options = _options(run, tables, verb, index)
        limits = 1 - (options & 1), 1, options >> 1, 0
    else:
        limits = legality.card_limits(run, tables, verb, index) if index >= 0 else (0, 0, 0, 0)
    return 0 if _mask_switch(limits, _bits(action.second, place), place, mask) else _END_SLOT


@kit.rule
def classic_step(run: Run, tables: RunTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Make the move that a classic action describes."""
    verb = action.type
    index = _only_switch(action.first, legality.index_count(run, verb))
    option = cards = 0
    if legality.takes_cards(verb):
        cards = _bits(action.second, run.held) if legality.takes_index(verb) else _bits(action.first, run.held)
    elif legality.takes_option(verb):
        option = _only_switch(action.second, run.joker_count) if verb == c.MOVE_JOKER else action.second[0]
    return attempt(run, tables, verb, index, option, cards, reward)
