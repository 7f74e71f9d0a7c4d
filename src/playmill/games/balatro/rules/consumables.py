"""The Tarots, Planets and Spectrals, in the order of their pools."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.catalog import HAND_TYPES
from playmill.games.balatro.rules import items
from playmill.games.balatro.rules.cards import enhance
from playmill.games.balatro.rules.effects import announce
from playmill.games.balatro.rules.piles import add_card, add_copy, choose, destroy_doomed, new_card, nth_held, pick_held
from playmill.games.balatro.rules.streams import chance, pick, shuffle, sources, streams, uniform
from playmill.games.balatro.state import Book, Card, Run
from playmill.kit.lowlevel import rule_table

_WHEEL, _AURA, _SIGIL, _OUIJA, _IMMOLATE = streams("wheel_of_fortune", "aura", "sigil", "ouija", "immolate")
_VICTIM, _ENHANCEMENT, _ANKH, _HEX, _ECTOPLASM = streams(
    "random_destroy", "spe_card", "ankh_choice", "hex", "ectoplasm"
)
_FAMILIAR, _GRIM, _INCANTATION = streams("familiar_create", "grim_create", "incantation_create")
_EMPEROR, _PRIESTESS, _JUDGEMENT, _WRAITH, _SOUL = sources("emp", "pri", "jud", "wra", "sou")
_PICKED_SUITS = (t.SPADES, t.HEARTS, t.DIAMONDS, t.CLUBS)


@dataclass(frozen=True)
class Consumable:
    key: str
    name: str
    text: str
    rule: Callable[..., Any]
    """It takes any of `run`, `book`, `amount` and `card`, by name. With targets, it runs for each as `card`."""
    amount: int = 0
    targets: tuple[int, int] = (0, 0)
    needs: int = 0
    gate: int = t.UNGATED


def _fool(run: Run, book: Book) -> None:
    if items.has_room(run):
        items.gain_named(run, book, run.last_used, 0)


def _enhance(run: Run, card: Card, amount: int) -> None:
    enhance(run, card, amount)


def _make_two(run: Run, book: Book, amount: int) -> None:
    for _ in range(2):
        if items.has_room(run):
            items.gain_random(run, book, amount, _EMPEROR if amount == t.TAROT else _PRIESTESS)


def _hermit(run: Run) -> None:
    run.money += min(max(run.money, 0), 20)


@kit.rule
def plain_jokers(run: Run) -> int:
    """A bit for each that has no edition."""
    found = 0
    for place in range(run.joker_count):
        found |= (run.jokers[place].card.edition == 0) << place
    return found


def _wheel(run: Run, book: Book) -> None:
    if chance(run, book, _WHEEL, 4):
        joker = run.jokers[items.pick_joker(run, book, _WHEEL, plain_jokers(run))]
        joker.card.edition = items.roll_edition(uniform(run, book, _WHEEL), 25, False)


def _strength(card: Card) -> None:
    card.rank = 2 if card.rank == t.ACE else card.rank + 1


def _hanged_man(card: Card) -> None:
    card.is_doomed = True


def _death(run: Run, card: Card) -> None:
    right = run.deck[run.chosen.cards[1]]
    card.rank, card.suit, card.enhancement, card.edition = right.rank, right.suit, right.enhancement, right.edition
    card.seal, card.chips, card.was_played = right.seal, right.chips, right.was_played


def _temperance(run: Run, book: Book) -> None:
    run.money += min(items.jokers_value(run, book), 50)


def _set_suit(card: Card, amount: int) -> None:
    card.suit = amount


def _judgement(run: Run, book: Book) -> None:
    items.gain_random(run, book, items.ANY_RARITY, _JUDGEMENT)


def _enhancer(key: str, name: str, enhancement: int, most: int) -> Consumable:
    cards = "A card becomes a" if most == 1 else f"Up to {most} cards each become a"
    return Consumable(
        key, name, f"{cards} {t.ENHANCEMENTS[enhancement].title()} card.", _enhance, enhancement, (1, most)
    )


def _suiter(key: str, name: str, suit: int) -> Consumable:
    return Consumable(key, name, f"Up to 3 cards become {t.SUIT_NAMES[suit]}.", _set_suit, suit, (1, 3))


TAROTS = (
    Consumable("fool", "The Fool", "Makes the last Tarot or Planet used.", _fool, needs=t.ROOM | t.A_LAST_USED),
    _enhancer("magician", "The Magician", t.LUCKY, 2),
    Consumable("high_priestess", "The High Priestess", "Makes 2 Planets.", _make_two, t.PLANET, needs=t.ROOM),
    _enhancer("empress", "The Empress", t.MULT, 2),
    Consumable("emperor", "The Emperor", "Makes 2 Tarots.", _make_two, t.TAROT, needs=t.ROOM),
    _enhancer("heirophant", "The Hierophant", t.BONUS, 2),
    _enhancer("lovers", "The Lovers", t.WILD, 1),
    _enhancer("chariot", "The Chariot", t.STEEL, 1),
    _enhancer("justice", "Justice", t.GLASS, 1),
    Consumable("hermit", "The Hermit", "Doubles your money, by up to $20.", _hermit),
    Consumable(
        "wheel_of_fortune",
        "The Wheel of Fortune",
        "A joker gains an edition 1 time in 4.",
        _wheel,
        needs=t.A_PLAIN_JOKER,
    ),
    Consumable("strength", "Strength", "Up to 2 cards rise by a rank.", _strength, targets=(1, 2)),
    Consumable("hanged_man", "The Hanged Man", "Destroys up to 2 cards.", _hanged_man, targets=(1, 2)),
    Consumable("death", "Death", "Of 2 cards, the left becomes the right.", _death, targets=(2, 2)),
    Consumable("temperance", "Temperance", "Pays what your jokers sell for, up to $50.", _temperance),
    _enhancer("devil", "The Devil", t.GOLD, 1),
    _enhancer("tower", "The Tower", t.STONE, 1),
    _suiter("star", "The Star", t.DIAMONDS),
    _suiter("moon", "The Moon", t.CLUBS),
    _suiter("sun", "The Sun", t.HEARTS),
    Consumable("judgement", "Judgement", "Makes a joker.", _judgement, needs=t.JOKER_ROOM),
    _suiter("world", "The World", t.SPADES),
)


def _level_up(run: Run, amount: int) -> None:
    run.levels[amount] += 1


def _planet(name: str, hand: int) -> Consumable:
    key, gate = name.lower().replace(" ", "_"), t.HAND_PLAYED if hand <= t.FIVE_OF_A_KIND else t.UNGATED
    return Consumable(key, name, f"{HAND_TYPES[hand].name} gains a level.", _level_up, hand, gate=gate)


PLANETS = (
    _planet("Mercury", t.PAIR),
    _planet("Venus", t.THREE_OF_A_KIND),
    _planet("Earth", t.FULL_HOUSE),
    _planet("Mars", t.FOUR_OF_A_KIND),
    _planet("Jupiter", t.FLUSH),
    _planet("Saturn", t.STRAIGHT),
    _planet("Uranus", t.TWO_PAIR),
    _planet("Neptune", t.STRAIGHT_FLUSH),
    _planet("Pluto", t.HIGH_CARD),
    _planet("Planet X", t.FIVE_OF_A_KIND),
    _planet("Ceres", t.FLUSH_HOUSE),
    _planet("Eris", t.FLUSH_FIVE),
)


def _trade_for(run: Run, book: Book, amount: int) -> None:
    """So many enhanced cards: 2 Aces, 3 face cards or 4 numbers."""
    pick_held(run, book, _VICTIM).is_doomed = True
    destroy_doomed(run, book)
    stream = _GRIM if amount == 2 else _FAMILIAR if amount == 3 else _INCANTATION
    for _ in range(amount):
        card = new_card(run, book)
        card.rank = t.ACE
        if stream != _GRIM:
            card.rank = t.JACK + pick(run, book, stream, 3) if stream == _FAMILIAR else 2 + pick(run, book, stream, 9)
        card.suit = card.first_suit = _PICKED_SUITS[pick(run, book, stream, 4)]
        enhancement = 1 + pick(run, book, _ENHANCEMENT, 7)
        card.enhancement = enhancement + (enhancement >= t.STONE)
        add_card(run, book, card, True)


def _seal(card: Card, amount: int) -> None:
    card.seal = amount


def _aura(run: Run, book: Book, card: Card) -> None:
    card.edition = items.roll_edition(uniform(run, book, _AURA), 25, False)


def _wraith(run: Run, book: Book) -> None:
    items.gain_random(run, book, t.RARE, _WRAITH)
    run.money = 0


def _sigil(run: Run, book: Book) -> None:
    suit = _PICKED_SUITS[pick(run, book, _SIGIL, 4)]
    for place in range(run.held):
        run.deck[run.hand[place]].suit = suit


def _ouija(run: Run, book: Book) -> None:
    rank = 2 + pick(run, book, _OUIJA, 13)
    for place in range(run.held):
        run.deck[run.hand[place]].rank = rank
    run.lasting_perks[t.HAND_SIZE] -= 1


def _ectoplasm(run: Run, book: Book) -> None:
    run.jokers[items.pick_joker(run, book, _ECTOPLASM, plain_jokers(run))].card.edition = t.NEGATIVE
    run.ectoplasms += 1
    run.lasting_perks[t.HAND_SIZE] -= run.ectoplasms


def _immolate(run: Run, book: Book) -> None:
    shuffle(run, book, _IMMOLATE, run.held)
    for place in range(min(5, run.held)):
        run.deck[run.hand[nth_held(run, run.order[place], 0)]].is_doomed = True
    run.money += 20


@kit.rule
def _spare_one(run: Run, book: Book, stream: int, eligible: int) -> int:
    """The other jokers go, unless they are eternal."""
    spared = items.pick_joker(run, book, stream, eligible)
    for place in range(run.joker_count):
        run.jokers[place].is_doomed = place != spared and not run.jokers[place].is_eternal
    return spared


def _ankh(run: Run, book: Book) -> None:
    items.gain_joker_copy(run, book, run.jokers[_spare_one(run, book, _ANKH, -1)])


def _hex(run: Run, book: Book) -> None:
    run.jokers[_spare_one(run, book, _HEX, plain_jokers(run))].card.edition = t.POLYCHROME


def _cryptid(run: Run, book: Book, card: Card) -> None:
    for _ in range(2):
        add_copy(run, book, card)


def _soul(run: Run, book: Book) -> None:
    items.gain_random(run, book, t.LEGENDARY, _SOUL)


def _black_hole(run: Run) -> None:
    for hand in range(t.HAND_TYPES):
        run.levels[hand] += 1


def _trader(name: str, cards: str, count: int) -> Consumable:
    text = f"Trades a random card of the hand for {count} enhanced {cards}."
    return Consumable(name.lower(), name, text, _trade_for, count, needs=t.TWO_CARDS)


def _sealer(key: str, name: str, seal: int) -> Consumable:
    return Consumable(key, name, f"A card gains a {t.SEALS[seal].replace('_', ' ')}.", _seal, seal, (1, 1))


SPECTRALS = (
    _trader("Familiar", "face cards", 3),
    _trader("Grim", "Aces", 2),
    _trader("Incantation", "numbered cards", 4),
    _sealer("talisman", "Talisman", t.GOLD_SEAL),
    Consumable("aura", "Aura", "A card gains an edition.", _aura, targets=(1, 1), needs=t.A_PLAIN_TARGET),
    Consumable("wraith", "Wraith", "Makes a Rare joker, and leaves you $0.", _wraith, needs=t.JOKER_ROOM),
    Consumable("sigil", "Sigil", "The hand takes one random suit.", _sigil, needs=t.TWO_CARDS),
    Consumable("ouija", "Ouija", "The hand takes one random rank. 1 less hand size.", _ouija, needs=t.TWO_CARDS),
    Consumable("ectoplasm", "Ectoplasm", "A joker turns Negative. Less hand size.", _ectoplasm, needs=t.A_PLAIN_JOKER),
    Consumable("immolate", "Immolate", "Destroys 5 random cards of the hand, for $20.", _immolate, needs=t.TWO_CARDS),
    Consumable("ankh", "Ankh", "Copies a joker, and destroys the rest.", _ankh, needs=t.A_JOKER | t.JOKER_ROOM),
    _sealer("deja_vu", "Deja Vu", t.RED_SEAL),
    Consumable("hex", "Hex", "A joker turns Polychrome, and the rest are destroyed.", _hex, needs=t.A_PLAIN_JOKER),
    _sealer("trance", "Trance", t.BLUE_SEAL),
    _sealer("medium", "Medium", t.PURPLE_SEAL),
    Consumable("cryptid", "Cryptid", "Makes 2 copies of a card.", _cryptid, targets=(1, 1)),
    Consumable("soul", "The Soul", "Makes a Legendary joker.", _soul, needs=t.JOKER_ROOM, gate=t.NEVER),
    Consumable("black_hole", "Black Hole", "Every hand type gains a level.", _black_hole, gate=t.NEVER),
)

CONSUMABLE_RULES = list(dict.fromkeys(each.rule for each in (*TAROTS, *PLANETS, *SPECTRALS)))
_run_rule = rule_table(CONSUMABLE_RULES, ("run", "book", "amount", "card"))


@kit.rule
def use(run: Run, book: Book, key: int, cards: int) -> None:
    """It has already left its place."""
    entry = book.entries[key]
    choose(run, run.chosen, cards, False)
    for place in range(max(run.chosen.count, 1)):
        _run_rule(entry.rule, (run, book, entry.amount, run.deck[run.chosen.cards[place]]))
    destroy_doomed(run, book)
    run.tarots_used += entry.kind == t.TAROT
    run.last_used = key if entry.kind != t.SPECTRAL else run.last_used
    if entry.kind == t.PLANET:
        run.planets_used |= 1 << entry.amount
        announce(run, book, t.PLANET_USED, run.spare.card)
    items.release(run, key)
