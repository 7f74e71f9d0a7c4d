"""The start of a run: its seed, deck, gifts and first draws."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.antes import draw_ante, enter_blind_select
from playmill.games.balatro.rules.cards import set_face
from playmill.games.balatro.rules.items import add_item_by_key
from playmill.games.balatro.rules.passives import update_jokers
from playmill.games.balatro.rules.piles import shuffle_pile
from playmill.games.balatro.rules.rounds import draw_targets, draw_voucher
from playmill.games.balatro.rules.shop import redeem
from playmill.games.balatro.rules.streams import pick, restart_streams, stream_id
from playmill.games.balatro.state import SEED_LENGTH, Run
from playmill.games.balatro.tables import RunStart, RunTables

_ERRATIC = stream_id("erratic")
_SHUFFLE = stream_id("shuffle")
_ONE, _A = b"1A"


@kit.rule
def draw_seed(run: Run) -> None:
    """Give the run a random seed. Like the game's, it has the digits 1 to 9 and the letters, but no 0."""
    for place in range(SEED_LENGTH):
        letter = kit.below(run.rng, 35)
        run.streams.seed[place] = _ONE + letter if letter < 9 else _A + letter - 9
    run.streams.seed_length = SEED_LENGTH
    restart_streams(run)


@kit.rule
def _give(run: Run, tables: RunTables, key: int, edition: int) -> None:
    """Give the run a voucher, joker or consumable for free."""
    if tables.entries[key].kind == c.VOUCHER:
        redeem(run, tables, key)
    else:
        add_item_by_key(run, tables, key, edition)


@kit.rule
def _make_deck(run: Run, tables: RunTables, start: RunStart) -> None:
    """Create the playing cards, in the game's order."""
    copies = run.order  # of each of the 52 cards
    if start.is_erratic:
        copies[:52] = 0
        for _ in range(52):
            copies[pick(run, tables, _ERRATIC, 52)] += 1
    else:
        copies[:52] = 1
    for face in range(52):
        for _ in range(copies[face]):
            card = run.deck[run.deck_size]
            set_face(card, face)
            run.serial += 1
            card.serial = run.serial
            if not (start.has_no_faces and c.JACK <= card.rank <= c.KING):
                run.deck_size += 1
    run.first_deck_size = run.deck_size


@kit.rule
def begin_run(run: Run, tables: RunTables, start: RunStart) -> None:
    """Begin a run, in a state that is all zeros but for its `rng`."""
    for place in range(start.seed_length):
        run.streams.seed[place] = start.seed[place]
    run.streams.seed_length = start.seed_length
    if start.seed_length:
        restart_streams(run)
    else:
        draw_seed(run)
    run.ante = 1
    run.money = start.money
    run.ox_hand = c.HIGH_CARD
    run.last_hand = c.HIGH_CARD
    run.deck_number = start.deck
    run.stake = start.stake
    run.levels[:] = start.level
    for perk in range(c.PERKS):
        run.lasting_perks[perk] = start.perks[perk]
    for place in range(start.gift_count):
        _give(run, tables, start.gifts[place], 0)
    _make_deck(run, tables, start)
    draw_voucher(run, tables)
    draw_ante(run, tables)
    shuffle_pile(run, tables, _SHUFFLE)
    draw_targets(run, tables)
    enter_blind_select(run, tables)

    # The Checkered Deck and a custom start change the cards only now, after the first targets are drawn.
    for number in range(run.deck_size):
        card = run.deck[number]
        wanted = start.modifiers[number]
        if start.is_checkered:
            card.suit %= 2  # Clubs become Spades, and Diamonds become Hearts
        card.enhancement = wanted.enhancement
        card.edition = wanted.edition
        card.seal = wanted.seal
        card.chips = wanted.chips
    for place in range(start.extra_count):
        _give(run, tables, start.extras[place, 0], start.extras[place, 1])
    update_jokers(run, tables)
