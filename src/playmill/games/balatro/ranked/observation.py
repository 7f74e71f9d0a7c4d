"""The ranked layout's observation: the set of moves, and how the run stands."""

import math

from playmill import kit
from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.menu.heuristics import GROWING_JOKERS
from playmill.games.balatro.menu.item_options import margin, rounds_left
from playmill.games.balatro.menu.options import clip
from playmill.games.balatro.menu.preview import MAX_GOAL
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.observation import log_scale
from playmill.games.balatro.ranked import features as f
from playmill.games.balatro.ranked.build import FIRST_TYPE, TYPES
from playmill.games.balatro.ranked.chances import shortfall
from playmill.games.balatro.ranked.state import SHOWN_LOSSES, RankedState
from playmill.games.balatro.rules.cards import shows_face
from playmill.games.balatro.rules.items import consumable_slots
from playmill.games.balatro.rules.rounds import blind_of
from playmill.games.balatro.state import VOUCHERS
from playmill.kit.typing import Field

_TYPE_WIDTH = 4
_BLINDS = len(catalog.BLINDS)
_USUAL_GROWTH = 0.2  # the usual rise of log strength in one round

_SIZES = {
    "phase": len(c.PHASES),
    "stage": len(c.STAGES),
    "ante": c.LAST_ANTE,
    "stake": len(catalog.STAKES),  # 1 for each stake up to the run's
    "deck_kind": len(catalog.DECKS),
    "boss": 2 * _BLINDS,  # one-hot in the first half while it lies ahead, and in the second while it is played
    "resources": 16,
    "outlook": 18,
    "round": 8,
    "hand_types": TYPES * _TYPE_WIDTH,
    "deck": len(c.ENHANCEMENTS) + len(c.SEALS) + 3,
    "losses": SHOWN_LOSSES + 1,
    "stickers": 6,
    "jokers": len(JOKERS),
    "counters": GROWING_JOKERS,
    "vouchers": VOUCHERS,
    "tags": len(catalog.TAGS),
}
FIELDS: dict[str, Field] = {name: kit.Vector(size, normalize=False) for name, size in _SIZES.items()}
FIELDS["moves"] = kit.Set(f.MAX_MOVES, f.FEATURES, f.IDS, f.VOCABULARY)


@kit.rule
def _write_moves(state: RankedState, out: kit.Observation) -> float:
    """Write the set of moves, and return the highest chance of passing the round."""
    is_round = state.run.phase == c.PLAY
    best_chance = 0.0
    for row in range(state.move_count):
        best_chance = max(best_chance, state.moves[row].features[f.CHANCE])
    for row in range(state.move_count):
        move = state.moves[row]
        out.moves_present[row] = 1
        for feature in range(f.FEATURES):
            out.moves[row, feature] = move.features[feature]
        for number in range(f.IDS):
            out.moves_ids[row, number] = move.ids[number]
        merit_gap = state.moves[0].option.merit - move.option.merit
        out.moves[row, f.IS_FIRST] = row == 0
        out.moves[row, f.NEARNESS] = 1 / (1 + merit_gap * (100 if is_round else 8))
        if move.option.verb == c.PLAY_HAND or move.option.verb == c.DISCARD_HAND:
            gap = best_chance - move.features[f.CHANCE]
            out.moves[row, f.SMALL_GAP] = gap / (gap + 0.01)
            out.moves[row, f.LARGE_GAP] = gap / (gap + 0.15)
    return best_chance


@kit.rule
def _write_resources(state: RankedState, out: kit.Array[float]) -> None:
    run = state.run
    out[0] = rounds_left(state) / 12
    out[1] = clip(run.money / 25, -1.0, 4.0)
    out[2] = math.tanh(run.money / 10)
    out[3] = min(max(run.money, 0) // 5, run.perks[c.INTEREST_CAP]) / 5  # the interest
    out[4] = max(run.money, 0) % 5 / 4  # the dollars that can be spent without losing interest
    out[5] = clip(run.perks[c.HANDS] - 4.0, -4.0, 4.0)
    out[6] = clip(run.perks[c.DISCARDS] - 3.0, -4.0, 4.0)
    out[7] = clip(run.hand_size - 8.0, -4.0, 4.0)
    out[8] = clip(run.joker_slots - run.joker_count, 0.0, 6.0) / 2
    out[9] = run.joker_count < run.joker_slots
    out[10] = clip(run.joker_slots - 5.0, -4.0, 4.0)
    out[11] = min(run.consumable_count, 4) / 2
    out[12] = run.consumable_count < consumable_slots(run)
    out[13] = log_scale(run.reroll_cost * 4) if run.phase == c.SHOP else 0.0
    out[14] = run.picks / 2 if run.phase == c.PACK else 0.0
    out[15] = log_scale(run.tarots_used)


@kit.rule
def _margin_in(state: RankedState, tables: MenuTables, ante: int) -> float:
    """Return the log of the ratio of the build's strength to a usual boss's goal in an ante, at most the last."""
    run = state.run
    goals = tables.rules.goals
    ante = min(max(min(ante, state.last_ante), run.ante, 0), goals.shape[1] - 1)
    goal = 2 * goals[run.perks[c.GOAL_TABLE], ante] * (1 + run.perks[c.PLASMA])
    return clip(math.log(state.strength / min(goal, MAX_GOAL)), -8.0, 4.0)


@kit.rule
def _write_outlook(state: RankedState, tables: MenuTables, out: kit.Array[float]) -> None:
    """Write the build's strength against the coming goals, and how it is made up."""
    run = state.run
    build = state.build
    in_force = run.phase == c.PLAY and run.stage == c.BOSS  # then the strength allows for the boss already
    boss_margin = margin(state, tables, run.boss) + (0.0 if in_force else state.boss_effect)
    next_margin = boss_margin if run.stage == c.BOSS else margin(state, tables, blind_of(run, tables.rules, run.stage))
    usual = -state.boss_effect if in_force else 0.0
    future = usual + state.growth + state.perishing
    out[0] = clip(next_margin, -3.0, 3.0)
    out[1] = math.tanh(3 * next_margin)
    out[2] = clip(boss_margin, -3.0, 3.0)
    out[3] = math.tanh(2 * boss_margin)
    out[4] = clip(_margin_in(state, tables, run.ante + 1) + usual, -3.0, 3.0)
    out[5] = clip(_margin_in(state, tables, run.ante + 2) + future, -4.0, 4.0) / 2
    last_margin = _margin_in(state, tables, state.last_ante) + future
    out[6] = clip(last_margin, -8.0, 4.0) / 3
    out[7] = math.tanh(last_margin + _USUAL_GROWTH * rounds_left(state))
    out[8] = clip(2 * state.growth, -2.0, 2.0)
    out[9] = clip(state.perishing, -3.0, 1.0)
    out[10] = clip(state.boss_effect, -2.0, 1.0)
    out[11] = clip(4 * state.planet_gain, 0.0, 3.0)
    out[12] = clip(math.log(max(build.chips, 1.0)) - 5, -3.0, 3.0)
    out[13] = clip(math.log(max(build.mult, 1.0)) - 3, -3.0, 6.0) / 2
    out[14] = clip(math.log(build.last_hand), -2.0, 2.0)
    out[15] = clip(math.log(build.no_discards), -2.0, 2.0)
    out[16] = clip(math.log(build.repeated), -2.0, 2.0)
    out[17] = clip(math.log(state.strength) - 9, -6.0, 6.0) / 2


@kit.rule
def _write_round(state: RankedState, chance: float, out: kit.Array[float]) -> None:
    run = state.run
    out[0] = chance
    out[1] = math.log(max(1.05 - chance, 0.01)) / 2
    out[2] = min(run.hands, 8) / 3
    out[3] = min(run.discards, 8) / 3
    out[4] = run.hands == 1
    out[5] = run.discards == 0
    out[6] = clip(math.log(state.typical * max(run.hands, 1) / shortfall(state)), -3.0, 3.0)
    out[7] = run.hands_used + run.discards_used == 0


@kit.rule
def _write_hand_types(state: RankedState, out: kit.Array[float]) -> None:
    run = state.run
    for hand in range(FIRST_TYPE, c.HAND_TYPES):
        at = (hand - FIRST_TYPE) * _TYPE_WIDTH
        out[at] = min(math.log(run.levels[hand]), 4.0) / 2
        out[at + 1] = run.plays[hand] / (run.hands_played + 1)
        out[at + 2] = min(state.build.scores[hand] / state.typical, 4.0) / 2
        out[at + 3] = hand == state.plan


@kit.rule
def _write_deck(state: RankedState, out: kit.Array[float]) -> None:
    """Write how many cards have each enhancement, each seal, an edition and a face, and what draws the deck suits."""
    run = state.run
    seals = len(c.ENHANCEMENTS)
    others = seals + len(c.SEALS)
    for number in range(run.deck_size):
        card = run.deck[number]
        out[card.enhancement] += 0.2
        out[seals + card.seal] += 0.5
        out[others] += 0.5 * (card.edition > 0)
        out[others + 1] += shows_face(run, card) / run.deck_size
    out[c.PLAIN] = (run.deck_size - 52) / 8  # these two take the place of the counts of plain cards
    out[seals] = state.build.drawn[c.FLUSH]
    out[others + 2] = state.build.drawn[c.STRAIGHT]


@kit.rule
def _write_jokers(state: RankedState, tables: MenuTables, out: kit.Observation) -> None:
    """Write which jokers the run has, and their sums and counters. A perishable joker counts for less."""
    run = state.run
    for place in range(run.joker_count):
        joker = run.jokers[place]
        heuristic = tables.heuristics[joker.key]
        weight = min(0.15 * joker.rounds_left, 1.0) if joker.is_perishable else 1.0
        number = tables.rules.entries[joker.key].number
        out.jokers[number] = max(out.jokers[number], weight)
        if heuristic.growth:
            counter = log_scale(2 * joker.counter / abs(heuristic.growth))
            out.counters[heuristic.counter_number] = max(out.counters[heuristic.counter_number], counter)
        out.stickers[0] += 0.5 * joker.is_eternal
        out.stickers[1] += 0.5 * joker.is_perishable
        out.stickers[2] += joker.is_rental
        out.stickers[3] += 0.5 * (joker.is_perishable and joker.rounds_left <= 1)
        out.stickers[4] += 0.25 * heuristic.income * (weight > 0)
        out.stickers[5] += 0.5 * (heuristic.position == 2 and weight == 1)  # it multiplies
    for at in range(SHOWN_LOSSES):
        out.losses[at] = state.sorted_losses[at]
    out.losses[SHOWN_LOSSES] = state.eternal_loss


@kit.rule
def observe(state: RankedState, tables: MenuTables, out: kit.Observation) -> None:
    """Write the observation of a run and its moves."""
    run = state.run
    entries = tables.rules.entries
    chance = _write_moves(state, out)
    out.phase[run.phase] = 1
    out.stage[run.stage] = 1
    out.ante[min(max(run.ante, 1), c.LAST_ANTE) - 1] = 1
    out.stake[: run.stake] = 1
    out.deck_kind[run.deck_number] = 1
    is_boss_played = run.phase == c.PLAY and run.stage == c.BOSS
    out.boss[entries[run.boss].number + is_boss_played * _BLINDS] = not (is_boss_played and run.is_boss_off)
    _write_resources(state, out.resources)
    if state.strength:
        _write_outlook(state, tables, out.outlook)
        _write_hand_types(state, out.hand_types)
    if run.phase == c.PLAY:
        _write_round(state, chance, out.round)
    _write_deck(state, out.deck)
    _write_jokers(state, tables, out)
    for place in range(run.redeemed_count):
        out.vouchers[entries[run.redeemed[place]].number] = 1
    for place in range(run.tag_count):
        out.tags[entries[run.tags[place]].number] = 1
