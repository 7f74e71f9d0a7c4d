"""What the agent sees: the menu's figures, the names of what is on it, and how the build stands."""

import math

from playmill import kit
from playmill.games.balatro import catalog
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import CONSUMABLES
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.menu import desk as d
from playmill.games.balatro.menu.deals import margin, rounds_left
from playmill.games.balatro.menu.desk import Desk, Guide
from playmill.games.balatro.observation import STATUS, size_of, write_status
from playmill.games.balatro.rules.rounds import blind_of
from playmill.games.balatro.state import VOUCHERS
from playmill.kit.typing import Field

_JOKERS, _CONSUMABLES, _ROW = len(JOKERS), len(CONSUMABLES), d.FIGURES + 3
_LOG_LAST_GOAL, _USUAL_GROWTH = math.log(100_000), 0.2  # the second is of log strength, in a round

_SIZES = {
    "status": STATUS,
    "outlook": 16,
    "menu": d.END * _ROW,
    "hand_types": 3 * t.HAND_TYPES,
    "jokers": _JOKERS,
    "vouchers": VOUCHERS,
}
_IDS = {  # rows, and kinds besides nothing
    "phase": (1, len(t.PHASES)),
    "stage": (1, len(t.STAGES)),
    "deck_kind": (1, len(catalog.DECKS)),
    "boss": (2, len(catalog.BLINDS)),  # while it lies ahead, and while it is played
    "skip_tag": (1, len(catalog.TAGS)),
    "uses": (d.TAKES - d.USES + 1, _CONSUMABLES),  # and then the one to sell
    "takes": (d.SALES - d.TAKES, _JOKERS + _CONSUMABLES + 1),
    "replaced": (1, _JOKERS),
    "sales": (d.PACKS - d.SALES, _JOKERS),
    "packs": (d.REDEEM - d.PACKS, len(catalog.PACKS)),
    "voucher": (1, VOUCHERS),
}
FIELDS: dict[str, Field] = {name: kit.Vector(size, normalize=False) for name, size in _SIZES.items()}
FIELDS |= {name: kit.Ids(rows, kinds + 1) for name, (rows, kinds) in _IDS.items()}


@kit.rule
def _write_outlook(desk: Desk, guide: Guide, out: kit.Array[float]) -> None:
    run, book = desk.run, guide.book
    out[0], out[1] = rounds_left(desk) / 12, min(max(run.money / 25, -1.0), 4.0)
    out[2], out[3] = min(max(run.money, 0) // 5, run.perks[t.INTEREST_CAP]) / 5, max(run.money, 0) % 5 / 4
    if desk.strength:
        out[4], out[5] = margin(desk, guide, blind_of(run, book, run.stage)), margin(desk, guide, run.boss)
        out[6], out[12] = min(math.log(desk.strength) - 9, 6.0) / 2, min(max(2 * desk.growth, -2.0), 2.0)
        out[13] = math.tanh(math.log(desk.strength) + desk.growth - _LOG_LAST_GOAL + _USUAL_GROWTH * rounds_left(desk))
        out[14] = math.tanh(out[5] - 0.5)
    if run.phase == t.PLAY:
        out[7] = min(max(math.log(desk.typical * run.hands / min(run.goal - run.score, 1e300)), -3.0), 3.0)
        out[8], out[9] = run.hands == 1, run.discards == 0
    out[10], out[11] = run.joker_count < run.joker_slots, size_of(run.tag_count * 8)
    out[15] = run.joker_count - run.joker_slots == -1


@kit.rule
def _write_menu(desk: Desk, guide: Guide, out: kit.Observation) -> None:
    best, numbers = desk.menu[desk.suggestion].merit, out.menu
    for row in range(d.END):
        option, at = desk.menu[row], row * _ROW
        if option.verb == d.NO_MOVE:
            continue
        gap = (best - option.merit) * (2 if desk.run.phase == t.PLAY else 8)
        numbers[at], numbers[at + 1], numbers[at + 2] = 1, row == desk.suggestion, 1 / (1 + gap)
        for figure in range(d.FIGURES):
            numbers[at + 3 + figure] = option.figures[figure]
        entry = guide.book.entries[option.key]
        if d.USES <= row < d.TAKES or row == d.DROP:
            out.uses[min(row, d.TAKES) - d.USES] = entry.number + 1
        elif d.TAKES <= row < d.SALES:
            before = 0 if entry.kind < t.TAROT else _JOKERS + _CONSUMABLES * (entry.kind == t.CARD)
            out.takes[row - d.TAKES] = before + entry.number + 1
            if option.sale >= 0:
                out.replaced[0] = guide.book.entries[desk.run.jokers[option.sale].key].number + 1
        elif d.SALES <= row < d.PACKS:
            out.sales[row - d.SALES] = entry.number + 1
        elif d.PACKS <= row < d.REDEEM:
            out.packs[row - d.PACKS] = entry.number + 1
        elif row == d.REDEEM:
            out.voucher[0] = entry.number + 1


@kit.rule
def observe(desk: Desk, guide: Guide, out: kit.Observation) -> None:
    run, entries = desk.run, guide.book.entries
    write_status(run, guide.book, out.status)
    _write_outlook(desk, guide, out.outlook)
    _write_menu(desk, guide, out)
    out.phase[0], out.stage[0], out.deck_kind[0] = run.phase + 1, run.stage + 1, run.deck_number + 1
    out.boss[int(run.phase == t.PLAY and run.stage == t.BOSS)] = entries[run.boss].number + 1
    if desk.menu[d.SKIP].verb != d.NO_MOVE:
        out.skip_tag[0] = entries[run.skip_tags[run.stage]].number + 1
    for hand in range(t.HAND_TYPES):
        out.hand_types[3 * hand] = size_of(4 * (run.levels[hand] - 1))
        out.hand_types[3 * hand + 1] = run.plays[hand] / (run.hands_played + 1)
        out.hand_types[3 * hand + 2] = desk.by_hand[hand] / max(desk.typical, 1.0)
    for place in range(run.joker_count):
        joker = run.jokers[place]
        growth, number = abs(guide.lore[joker.key].growth), entries[joker.key].number
        own = (0.3 if joker.is_debuffed else 1.0) + (size_of(joker.counter / growth) if growth else 0.0)
        out.jokers[number] = max(out.jokers[number], own)
    for place in range(run.redeemed_count):
        out.vouchers[entries[run.redeemed[place]].number] = 1
