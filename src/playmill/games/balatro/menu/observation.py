"""The menu layout's observation: the rows' features, the ids of the items in them, and how the build stands."""

import math

from playmill import kit
from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import CONSUMABLES
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.item_options import margin, rounds_left
from playmill.games.balatro.menu.options import clip
from playmill.games.balatro.menu.preview import MAX_GOAL
from playmill.games.balatro.menu.state import NO_MOVE, MenuState
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.observation import STATUS_WIDTH, log_scale, write_status
from playmill.games.balatro.rules.rounds import blind_of
from playmill.games.balatro.state import VOUCHERS
from playmill.kit.typing import Field

_JOKERS = len(JOKERS)
_CONSUMABLES = len(CONSUMABLES)
_ROW_HEADER = 3  # whether the row holds a move, whether it is the best, and how near to the best it is
_ROW_WIDTH = _ROW_HEADER + rows.FIGURES
_LOG_LAST_GOAL = math.log(100_000)  # the log of the last boss's goal at White Stake
_USUAL_GROWTH = 0.2  # the usual rise of log strength in one round

_SIZES = {
    "status": STATUS_WIDTH,
    "outlook": 16,
    "menu": rows.COUNT * _ROW_WIDTH,
    "hand_types": 3 * c.HAND_TYPES,
    "jokers": _JOKERS,
    "vouchers": VOUCHERS,
}
_IDS = {  # (number of rows, number of ids); the further id 0 marks an empty row
    "phase": (1, len(c.PHASES)),
    "stage": (1, len(c.STAGES)),
    "deck_kind": (1, len(catalog.DECKS)),
    "boss": (2, len(catalog.BLINDS)),  # row 0 holds the boss while it lies ahead, and row 1 while it is played
    "skip_tag": (1, len(catalog.TAGS)),
    "uses": (rows.TAKES - rows.USES + 1, _CONSUMABLES),  # the last is the one to sell
    "takes": (rows.SALES - rows.TAKES, _JOKERS + _CONSUMABLES + 1),  # the last id is a playing card
    "replaced": (1, _JOKERS),  # the joker that a take would sell
    "sales": (rows.PACKS - rows.SALES, _JOKERS),
    "packs": (rows.REDEEM - rows.PACKS, len(catalog.PACKS)),
    "voucher": (1, VOUCHERS),
}
FIELDS: dict[str, Field] = {name: kit.Vector(size, normalize=False) for name, size in _SIZES.items()}
FIELDS |= {name: kit.Ids(count, kinds + 1) for name, (count, kinds) in _IDS.items()}


@kit.rule
def _write_outlook(state: MenuState, tables: MenuTables, out: kit.Array[float]) -> None:
    """Write how the build stands: its money, its free slots, and its strength against the coming goals."""
    run = state.run
    out[0] = rounds_left(state) / 12
    out[1] = clip(run.money / 25, -1.0, 4.0)
    out[2] = min(max(run.money, 0) // 5, run.perks[c.INTEREST_CAP]) / 5  # the interest
    out[3] = max(run.money, 0) % 5 / 4  # the dollars that can be spent without losing interest
    if state.strength:
        out[4] = margin(state, tables, blind_of(run, tables.rules, run.stage))
        out[5] = margin(state, tables, run.boss)
        out[6] = min(math.log(state.strength) - 9, 6.0) / 2
        out[12] = clip(2 * state.growth, -2.0, 2.0)
        # Whether the build is on course for the last boss, and safe against this one.
        out[13] = math.tanh(
            math.log(state.strength) + state.growth - _LOG_LAST_GOAL + _USUAL_GROWTH * rounds_left(state)
        )
        out[14] = math.tanh(out[5] - 0.5)
    if run.phase == c.PLAY:
        out[7] = clip(math.log(state.typical * run.hands / min(run.goal - run.score, MAX_GOAL)), -3.0, 3.0)
        out[8] = run.hands == 1
        out[9] = run.discards == 0
    out[10] = run.joker_count < run.joker_slots
    out[11] = log_scale(run.tag_count * 8)
    out[15] = run.joker_slots - run.joker_count == 1


@kit.rule
def _write_menu(state: MenuState, tables: MenuTables, out: kit.Observation) -> None:
    """Write the features of each row that holds a move, and the id of its item."""
    best = state.menu[state.suggestion].merit
    numbers = out.menu
    for row in range(rows.COUNT):
        option = state.menu[row]
        at = row * _ROW_WIDTH
        if option.verb == NO_MOVE:
            continue
        gap = (best - option.merit) * (2 if state.run.phase == c.PLAY else 8)
        numbers[at] = 1
        numbers[at + 1] = row == state.suggestion
        numbers[at + 2] = 1 / (1 + gap)
        for figure in range(rows.FIGURES):
            numbers[at + _ROW_HEADER + figure] = option.figures[figure]
        entry = tables.rules.entries[option.key]
        if rows.USES <= row < rows.TAKES or row == rows.SELL_CONSUMABLE:
            out.uses[min(row, rows.TAKES) - rows.USES] = entry.number + 1
        elif rows.TAKES <= row < rows.SALES:
            if entry.kind == c.CARD:
                first_id = 1 + _JOKERS + _CONSUMABLES
            else:
                first_id = 1 if entry.kind <= c.LEGENDARY else 1 + _JOKERS
            out.takes[row - rows.TAKES] = first_id + entry.number
            if option.sale >= 0:
                out.replaced[0] = tables.rules.entries[state.run.jokers[option.sale].key].number + 1
        elif rows.SALES <= row < rows.PACKS:
            out.sales[row - rows.SALES] = entry.number + 1
        elif rows.PACKS <= row < rows.REDEEM:
            out.packs[row - rows.PACKS] = entry.number + 1
        elif row == rows.REDEEM:
            out.voucher[0] = entry.number + 1


@kit.rule
def observe(state: MenuState, tables: MenuTables, out: kit.Observation) -> None:
    """Write the observation of a run and its menu."""
    run = state.run
    entries = tables.rules.entries
    write_status(run, tables.rules, out.status)
    _write_outlook(state, tables, out.outlook)
    _write_menu(state, tables, out)
    out.phase[0] = run.phase + 1
    out.stage[0] = run.stage + 1
    out.deck_kind[0] = run.deck_number + 1
    out.boss[int(run.phase == c.PLAY and run.stage == c.BOSS)] = entries[run.boss].number + 1
    if state.menu[rows.SKIP].verb != NO_MOVE:
        out.skip_tag[0] = entries[run.skip_tags[run.stage]].number + 1
    for hand in range(c.HAND_TYPES):
        out.hand_types[3 * hand] = log_scale(4 * (run.levels[hand] - 1))
        out.hand_types[3 * hand + 1] = run.plays[hand] / (run.hands_played + 1)
        out.hand_types[3 * hand + 2] = state.by_hand[hand] / max(state.typical, 1.0)
    for place in range(run.joker_count):
        joker = run.jokers[place]
        growth = abs(tables.heuristics[joker.key].growth)
        number = entries[joker.key].number
        value = 0.3 if joker.is_debuffed else 1.0
        if growth:
            value += log_scale(joker.counter / growth)
        out.jokers[number] = max(out.jokers[number], value)
    for place in range(run.redeemed_count):
        out.vouchers[entries[run.redeemed[place]].number] = 1
