"""Between rounds: bosses, skipping for tags, and the start of a run."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.cards import set_face
from playmill.games.balatro.rules.items import gain_named, gain_random, has_joker_room, pick_key
from playmill.games.balatro.rules.packs import open_pack
from playmill.games.balatro.rules.piles import shuffle_pile
from playmill.games.balatro.rules.poker import pick_hand_type
from playmill.games.balatro.rules.roster import settle
from playmill.games.balatro.rules.rounds import draw_targets, draw_voucher
from playmill.games.balatro.rules.shop import open_shop, redeem
from playmill.games.balatro.rules.streams import pick, restart_streams, sources, streams
from playmill.games.balatro.rules.tags import gain_tag, take_tag
from playmill.games.balatro.state import ANTES_KEPT, SEED_LENGTH, Book, Run, Start

_BOSS, _TAG, _ERRATIC, _SHUFFLE, _CASH_OUT, _ORBITAL = streams(
    "boss", "Tag@", "erratic", "shuffle", "cashout@", "orbital"
)
(_TOP_UP,) = sources("top")
_ONE, _A = b"1A"


@kit.rule
def draw_boss(run: Run, book: Book) -> None:
    """Among those that the run has drawn least often. A finisher's least ante is the last."""
    is_final, count, fewest = run.ante > 0 and run.ante % t.LAST_ANTE == 0, 0, 127
    for place in range(book.pool_sizes[t.BLIND]):
        key = book.pools[t.BLIND, place]
        least = book.entries[key].least_ante
        if 0 < least <= max(run.ante, 1) and is_final == (least == t.LAST_ANTE) and run.marks[key] <= fewest:
            count, fewest = count * (run.marks[key] == fewest), run.marks[key]
            run.order[count], count = key, count + 1
    run.boss = run.order[pick(run, book, _BOSS, count)]
    run.marks[run.boss] = min(fewest + 1, 127)


@kit.rule
def _draw_ante(run: Run, book: Book) -> None:
    for stage in range(2):
        run.skip_tags[stage] = pick_key(run, book, t.TAG, _TAG)
    draw_boss(run, book)


@kit.rule
def cash_out(run: Run, book: Book) -> None:
    shuffle_pile(run, book, _CASH_OUT)
    run.money += run.payout
    if run.stage == t.SMALL:
        _draw_ante(run, book)
    open_shop(run, book)


@kit.rule
def has_orbitals(run: Run) -> bool:
    return run.orbital_antes[run.ante % ANTES_KEPT] == run.ante + ANTES_KEPT


@kit.rule
def enter_blind_select(run: Run, book: Book) -> None:
    run.phase = t.BLIND_SELECT
    if not has_orbitals(run):
        run.orbital_antes[run.ante % ANTES_KEPT] = run.ante + ANTES_KEPT
        for stage in range(3):
            run.orbitals[run.ante % ANTES_KEPT, stage] = pick_hand_type(run, book, _ORBITAL, -1)


@kit.rule
def skip_blind(run: Run, book: Book) -> None:
    gain_tag(run, book, run.skip_tags[run.stage])
    run.skips, run.stage = run.skips + 1, run.stage + 1


@kit.rule
def resolve_tags(run: Run, book: Book) -> None:
    """Those that act at once, as far as the next pack."""
    while run.phase == t.BLIND_SELECT:
        key = take_tag(run, book, t.REDRAWS_BOSS, t.LEVELS_UP)
        if not key:
            return
        rule = book.entries[key].rule
        if rule == t.REDRAWS_BOSS:
            run.is_boss_rerolled = True
            draw_boss(run, book)
        elif rule == t.OPENS_PACK:
            open_pack(run, book, book.entries[key].amount)
        elif rule == t.LEVELS_UP:
            run.levels[run.orbitals[run.ante % ANTES_KEPT, run.stage - 1]] += 3
        elif rule == t.TOPS_UP:
            for _ in range(2):
                if has_joker_room(run):
                    gain_random(run, book, t.COMMON, _TOP_UP)
                    settle(run, book)
        else:
            pay = (run.hands_played, run.unused_discards, 5 * run.skips, min(max(run.money, 0), 40))
            run.money += pay[rule - t.PAYS_FOR_HANDS]


@kit.rule
def draw_seed(run: Run) -> None:
    """As the game spells them: without 0."""
    for place in range(SEED_LENGTH):
        letter = kit.below(run.rng, 35)
        run.streams.seed[place] = _ONE + letter if letter < 9 else _A + letter - 9
    run.streams.seed_length = SEED_LENGTH
    restart_streams(run)


@kit.rule
def _give(run: Run, book: Book, key: int, edition: int) -> None:
    if book.entries[key].kind == t.VOUCHER:
        redeem(run, book, key)
    else:
        gain_named(run, book, key, edition)


@kit.rule
def _make_deck(run: Run, book: Book, start: Start) -> None:
    for face in range(52):
        run.order[face] = not start.is_erratic
    for _ in range(52 if start.is_erratic else 0):
        run.order[pick(run, book, _ERRATIC, 52)] += 1
    for face in range(52):
        for _ in range(run.order[face]):
            card = run.deck[run.deck_size]
            set_face(card, face)
            run.serial += 1
            card.serial = run.serial
            run.deck_size += not (start.has_no_faces and t.JACK <= card.rank <= t.KING)
    run.first_deck_size = run.deck_size


@kit.rule
def begin(run: Run, book: Book, start: Start) -> None:
    """In a state that is all zeros."""
    for place in range(start.seed_length):
        run.streams.seed[place] = start.seed[place]
    run.streams.seed_length = start.seed_length
    if start.seed_length:
        restart_streams(run)
    else:
        draw_seed(run)
    run.ante, run.money, run.ox_hand, run.last_hand = 1, start.money, t.HIGH_CARD, t.HIGH_CARD
    run.deck_number, run.stake = start.deck, start.stake
    run.levels[:] = start.level
    for perk in range(t.PERKS):
        run.lasting_perks[perk] = start.perks[perk]
    for place in range(start.gift_count):
        _give(run, book, start.gifts[place], 0)
    _make_deck(run, book, start)
    draw_voucher(run, book)
    _draw_ante(run, book)
    shuffle_pile(run, book, _SHUFFLE)
    draw_targets(run, book)
    enter_blind_select(run, book)

    for number in range(run.deck_size):
        card, wanted = run.deck[number], start.modifiers[number]
        card.suit %= 2 if start.is_checkered else 4
        card.enhancement, card.edition, card.seal = wanted.enhancement, wanted.edition, wanted.seal
        card.chips = wanted.chips
    for place in range(start.extra_count):
        _give(run, book, start.extras[place, 0], start.extras[place, 1])
    settle(run, book)
