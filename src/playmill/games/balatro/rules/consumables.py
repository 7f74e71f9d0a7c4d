"""The Tarots, Planets and Spectrals, in the order of their pools, and using one.

Most private functions here are the `rule` of a `Consumable`, whose text says what the function does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.catalog import HAND_TYPES
from playmill.games.balatro.rules import items
from playmill.games.balatro.rules.cards import enhance
from playmill.games.balatro.rules.effects import trigger_simple_effects
from playmill.games.balatro.rules.piles import add_card, add_copy, choose, destroy_doomed, new_card, nth_held, pick_held
from playmill.games.balatro.rules.streams import chance, pick, shuffle, source_id, stream_id, uniform
from playmill.games.balatro.state import ALL_PLACES, Card, Run
from playmill.games.balatro.tables import RunTables
from playmill.kit.lowlevel import rule_table

_WHEEL = stream_id("wheel_of_fortune")
_AURA = stream_id("aura")
_SIGIL = stream_id("sigil")
_OUIJA = stream_id("ouija")
_IMMOLATE = stream_id("immolate")
_VICTIM = stream_id("random_destroy")
_ENHANCEMENT = stream_id("spe_card")
_ANKH = stream_id("ankh_choice")
_HEX = stream_id("hex")
_ECTOPLASM = stream_id("ectoplasm")
_FAMILIAR = stream_id("familiar_create")
_GRIM = stream_id("grim_create")
_INCANTATION = stream_id("incantation_create")
_EMPEROR = source_id("emp")
_PRIESTESS = source_id("pri")
_JUDGEMENT = source_id("jud")
_WRAITH = source_id("wra")
_SOUL = source_id("sou")
_PICKED_SUITS = (c.SPADES, c.HEARTS, c.DIAMONDS, c.CLUBS)  # the order in which Spectrals pick a suit
_SURE_EDITION = 25  # at this rate, `roll_edition` always gives one


@dataclass(frozen=True)
class Consumable:
    """A consumable's description. Its key lacks the game's prefix c_."""

    key: str
    name: str
    text: str
    rule: Callable[..., Any]
    """A function of any of `run`, `tables`, `amount` and `card`. With targets, it runs once for each as `card`."""
    amount: int = 0
    """The rule's parameter, such as an enhancement or a suit."""
    targets: tuple[int, int] = (0, 0)
    """The fewest and the most cards that it is used on."""
    needs: int = 0
    gate: int = c.UNGATED


def _fool(run: Run, tables: RunTables) -> None:
    if items.has_consumable_room(run):
        items.add_item_by_key(run, tables, run.last_used, 0)


def _enhance(run: Run, card: Card, amount: int) -> None:
    enhance(run, card, amount)


def _make_two(run: Run, tables: RunTables, amount: int) -> None:
    """Create up to two consumables of the kind `amount`."""
    for _ in range(2):
        if items.has_consumable_room(run):
            items.add_random_item(run, tables, amount, _EMPEROR if amount == c.TAROT else _PRIESTESS)


def _hermit(run: Run) -> None:
    run.money += min(max(run.money, 0), 20)


@kit.rule
def plain_jokers(run: Run) -> int:
    """Return a bitmask of the jokers that have no edition."""
    found = 0
    for place in range(run.joker_count):
        found |= (run.jokers[place].card.edition == 0) << place
    return found


def _wheel(run: Run, tables: RunTables) -> None:
    if chance(run, tables, _WHEEL, 4):
        joker = run.jokers[items.pick_joker(run, tables, _WHEEL, plain_jokers(run))]
        joker.card.edition = items.roll_edition(uniform(run, tables, _WHEEL), _SURE_EDITION, False)


def _strength(card: Card) -> None:
    card.rank = 2 if card.rank == c.ACE else card.rank + 1


def _hanged_man(card: Card) -> None:
    card.is_doomed = True


def _death(run: Run, card: Card) -> None:
    right = run.deck[run.chosen.cards[1]]
    card.rank = right.rank
    card.suit = right.suit
    card.enhancement = right.enhancement
    card.edition = right.edition
    card.seal = right.seal
    card.chips = right.chips
    card.was_played = right.was_played


def _temperance(run: Run, tables: RunTables) -> None:
    run.money += min(items.jokers_value(run, tables), 50)


def _set_suit(card: Card, amount: int) -> None:
    card.suit = amount


def _judgement(run: Run, tables: RunTables) -> None:
    items.add_random_item(run, tables, items.ANY_RARITY, _JUDGEMENT)


def _enhancement_tarot(key: str, name: str, enhancement: int, most: int) -> Consumable:
    cards = "A card becomes a" if most == 1 else f"Up to {most} cards each become a"
    text = f"{cards} {c.ENHANCEMENTS[enhancement].title()} card."
    return Consumable(key, name, text, _enhance, enhancement, (1, most))


def _suit_tarot(key: str, name: str, suit: int) -> Consumable:
    return Consumable(key, name, f"Up to 3 cards become {c.SUIT_NAMES[suit]}.", _set_suit, suit, (1, 3))


TAROTS = (
    Consumable(
        "fool",
        "The Fool",
        "Makes the last Tarot or Planet used.",
        _fool,
        needs=c.NEEDS_CONSUMABLE_SLOT | c.NEEDS_LAST_USED,
    ),
    _enhancement_tarot("magician", "The Magician", c.LUCKY, 2),
    Consumable(
        "high_priestess", "The High Priestess", "Makes 2 Planets.", _make_two, c.PLANET, needs=c.NEEDS_CONSUMABLE_SLOT
    ),
    _enhancement_tarot("empress", "The Empress", c.MULT, 2),
    Consumable("emperor", "The Emperor", "Makes 2 Tarots.", _make_two, c.TAROT, needs=c.NEEDS_CONSUMABLE_SLOT),
    _enhancement_tarot("heirophant", "The Hierophant", c.BONUS, 2),
    _enhancement_tarot("lovers", "The Lovers", c.WILD, 1),
    _enhancement_tarot("chariot", "The Chariot", c.STEEL, 1),
    _enhancement_tarot("justice", "Justice", c.GLASS, 1),
    Consumable("hermit", "The Hermit", "Doubles your money, by up to $20.", _hermit),
    Consumable(
        "wheel_of_fortune",
        "The Wheel of Fortune",
        "A joker gains an edition 1 time in 4.",
        _wheel,
        needs=c.NEEDS_PLAIN_JOKER,
    ),
    Consumable("strength", "Strength", "Up to 2 cards rise by a rank.", _strength, targets=(1, 2)),
    Consumable("hanged_man", "The Hanged Man", "Destroys up to 2 cards.", _hanged_man, targets=(1, 2)),
    Consumable("death", "Death", "Of 2 cards, the left becomes the right.", _death, targets=(2, 2)),
    Consumable("temperance", "Temperance", "Pays what your jokers sell for, up to $50.", _temperance),
    _enhancement_tarot("devil", "The Devil", c.GOLD, 1),
    _enhancement_tarot("tower", "The Tower", c.STONE, 1),
    _suit_tarot("star", "The Star", c.DIAMONDS),
    _suit_tarot("moon", "The Moon", c.CLUBS),
    _suit_tarot("sun", "The Sun", c.HEARTS),
    Consumable("judgement", "Judgement", "Makes a joker.", _judgement, needs=c.NEEDS_JOKER_SLOT),
    _suit_tarot("world", "The World", c.SPADES),
)


def _level_up(run: Run, amount: int) -> None:
    run.levels[amount] += 1


def _planet(name: str, hand: int) -> Consumable:
    key = name.lower().replace(" ", "_")
    gate = c.HAND_PLAYED if hand <= c.FIVE_OF_A_KIND else c.UNGATED
    return Consumable(key, name, f"{HAND_TYPES[hand].name} gains a level.", _level_up, hand, gate=gate)


PLANETS = (
    _planet("Mercury", c.PAIR),
    _planet("Venus", c.THREE_OF_A_KIND),
    _planet("Earth", c.FULL_HOUSE),
    _planet("Mars", c.FOUR_OF_A_KIND),
    _planet("Jupiter", c.FLUSH),
    _planet("Saturn", c.STRAIGHT),
    _planet("Uranus", c.TWO_PAIR),
    _planet("Neptune", c.STRAIGHT_FLUSH),
    _planet("Pluto", c.HIGH_CARD),
    _planet("Planet X", c.FIVE_OF_A_KIND),
    _planet("Ceres", c.FLUSH_HOUSE),
    _planet("Eris", c.FLUSH_FIVE),
)


def _trade_for(run: Run, tables: RunTables, amount: int) -> None:
    """Destroy a random held card, and add `amount` enhanced ones: 2 Aces, 3 face cards or 4 numbered cards."""
    pick_held(run, tables, _VICTIM).is_doomed = True
    destroy_doomed(run, tables)
    for _ in range(amount):
        card = new_card(run, tables)
        if amount == 2:
            stream = _GRIM
            card.rank = c.ACE
        elif amount == 3:
            stream = _FAMILIAR
            card.rank = c.JACK + pick(run, tables, stream, 3)
        else:
            stream = _INCANTATION
            card.rank = 2 + pick(run, tables, stream, 9)
        card.suit = card.first_suit = _PICKED_SUITS[pick(run, tables, stream, 4)]
        card.enhancement = 1 + pick(run, tables, _ENHANCEMENT, 7)
        if card.enhancement >= c.STONE:  # any but Stone
            card.enhancement += 1
        add_card(run, tables, card, True)


def _seal(card: Card, amount: int) -> None:
    card.seal = amount


def _aura(run: Run, tables: RunTables, card: Card) -> None:
    card.edition = items.roll_edition(uniform(run, tables, _AURA), _SURE_EDITION, False)


def _wraith(run: Run, tables: RunTables) -> None:
    items.add_random_item(run, tables, c.RARE, _WRAITH)
    run.money = 0


def _sigil(run: Run, tables: RunTables) -> None:
    suit = _PICKED_SUITS[pick(run, tables, _SIGIL, 4)]
    for place in range(run.held):
        run.deck[run.hand[place]].suit = suit


def _ouija(run: Run, tables: RunTables) -> None:
    rank = 2 + pick(run, tables, _OUIJA, 13)
    for place in range(run.held):
        run.deck[run.hand[place]].rank = rank
    run.lasting_perks[c.HAND_SIZE] -= 1


def _ectoplasm(run: Run, tables: RunTables) -> None:
    run.jokers[items.pick_joker(run, tables, _ECTOPLASM, plain_jokers(run))].card.edition = c.NEGATIVE
    run.ectoplasms += 1
    run.lasting_perks[c.HAND_SIZE] -= run.ectoplasms


def _immolate(run: Run, tables: RunTables) -> None:
    shuffle(run, tables, _IMMOLATE, run.held)
    for place in range(min(5, run.held)):
        run.deck[run.hand[nth_held(run, run.order[place], 0)]].is_doomed = True
    run.money += 20


@kit.rule
def _destroy_all_but_one(run: Run, tables: RunTables, stream: int, eligible: int) -> int:
    """Pick one of the `eligible` jokers, and return its place. Destroy all others that are not eternal."""
    spared = items.pick_joker(run, tables, stream, eligible)
    for place in range(run.joker_count):
        run.jokers[place].is_doomed = place != spared and not run.jokers[place].is_eternal
    return spared


def _ankh(run: Run, tables: RunTables) -> None:
    items.add_joker_copy(run, tables, run.jokers[_destroy_all_but_one(run, tables, _ANKH, ALL_PLACES)])


def _hex(run: Run, tables: RunTables) -> None:
    run.jokers[_destroy_all_but_one(run, tables, _HEX, plain_jokers(run))].card.edition = c.POLYCHROME


def _cryptid(run: Run, tables: RunTables, card: Card) -> None:
    for _ in range(2):
        add_copy(run, tables, card)


def _soul(run: Run, tables: RunTables) -> None:
    items.add_random_item(run, tables, c.LEGENDARY, _SOUL)


def _black_hole(run: Run) -> None:
    for hand in range(c.HAND_TYPES):
        run.levels[hand] += 1


def _trade_spectral(name: str, cards: str, count: int) -> Consumable:
    text = f"Trades a random card of the hand for {count} enhanced {cards}."
    return Consumable(name.lower(), name, text, _trade_for, count, needs=c.NEEDS_TWO_CARDS)


def _seal_spectral(key: str, name: str, seal: int) -> Consumable:
    return Consumable(key, name, f"A card gains a {c.SEALS[seal].replace('_', ' ')}.", _seal, seal, (1, 1))


SPECTRALS = (
    _trade_spectral("Familiar", "face cards", 3),
    _trade_spectral("Grim", "Aces", 2),
    _trade_spectral("Incantation", "numbered cards", 4),
    _seal_spectral("talisman", "Talisman", c.GOLD_SEAL),
    Consumable("aura", "Aura", "A card gains an edition.", _aura, targets=(1, 1), needs=c.NEEDS_PLAIN_TARGET),
    Consumable("wraith", "Wraith", "Makes a Rare joker, and leaves you $0.", _wraith, needs=c.NEEDS_JOKER_SLOT),
    Consumable("sigil", "Sigil", "The hand takes one random suit.", _sigil, needs=c.NEEDS_TWO_CARDS),
    Consumable("ouija", "Ouija", "The hand takes one random rank. 1 less hand size.", _ouija, needs=c.NEEDS_TWO_CARDS),
    Consumable(
        "ectoplasm", "Ectoplasm", "A joker turns Negative. Less hand size.", _ectoplasm, needs=c.NEEDS_PLAIN_JOKER
    ),
    Consumable(
        "immolate", "Immolate", "Destroys 5 random cards of the hand, for $20.", _immolate, needs=c.NEEDS_TWO_CARDS
    ),
    Consumable(
        "ankh", "Ankh", "Copies a joker, and destroys the rest.", _ankh, needs=c.NEEDS_JOKER | c.NEEDS_JOKER_SLOT
    ),
    _seal_spectral("deja_vu", "Deja Vu", c.RED_SEAL),
    Consumable("hex", "Hex", "A joker turns Polychrome, and the rest are destroyed.", _hex, needs=c.NEEDS_PLAIN_JOKER),
    _seal_spectral("trance", "Trance", c.BLUE_SEAL),
    _seal_spectral("medium", "Medium", c.PURPLE_SEAL),
    Consumable("cryptid", "Cryptid", "Makes 2 copies of a card.", _cryptid, targets=(1, 1)),
    Consumable("soul", "The Soul", "Makes a Legendary joker.", _soul, needs=c.NEEDS_JOKER_SLOT, gate=c.NEVER),
    Consumable("black_hole", "Black Hole", "Every hand type gains a level.", _black_hole, gate=c.NEVER),
)

CONSUMABLE_RULES = list(dict.fromkeys(each.rule for each in (*TAROTS, *PLANETS, *SPECTRALS)))
_run_rule = rule_table(CONSUMABLE_RULES, ("run", "tables", "amount", "card"))


@kit.rule
def use_consumable(run: Run, tables: RunTables, key: int, cards: int) -> None:
    """Use a consumable, which has already left its slot, on the held cards in the bitmask `cards`."""
    entry = tables.entries[key]
    choose(run, run.chosen, cards, False)
    for place in range(max(run.chosen.count, 1)):
        _run_rule(entry.rule, (run, tables, entry.amount, run.deck[run.chosen.cards[place]]))
    destroy_doomed(run, tables)
    if entry.kind != c.SPECTRAL:
        run.last_used = key
    if entry.kind == c.TAROT:
        run.tarots_used += 1
    if entry.kind == c.PLANET:
        run.planets_used |= 1 << entry.amount
        trigger_simple_effects(run, tables, c.PLANET_USED, run.spare.card)
    items.return_to_pool(run, key)
