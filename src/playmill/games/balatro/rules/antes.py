"""What happens between rounds: cashing out, drawing bosses, and skipping blinds for tags."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.items import add_random_item, has_joker_room, pick_key
from playmill.games.balatro.rules.packs import open_pack
from playmill.games.balatro.rules.passives import update_jokers
from playmill.games.balatro.rules.piles import shuffle_pile
from playmill.games.balatro.rules.poker import pick_hand_type
from playmill.games.balatro.rules.shop import open_shop
from playmill.games.balatro.rules.streams import pick, source_id, stream_id
from playmill.games.balatro.rules.tags import add_tag, take_tag
from playmill.games.balatro.state import ANTES_KEPT, Run
from playmill.games.balatro.tables import RunTables

_BOSS = stream_id("boss")
_TAG = stream_id("Tag@")
_CASH_OUT = stream_id("cashout@")
_ORBITAL = stream_id("orbital")
_TOP_UP = source_id("top")
_MAX_MARK = 127  # `Run.marks` holds int8


@kit.rule
def draw_boss(run: Run, tables: RunTables) -> None:
    """Draw the ante's boss from those that the run has drawn least often. Every eighth ante has a finisher."""
    needs_finisher = run.ante > 0 and run.ante % c.LAST_ANTE == 0
    count = 0
    fewest = _MAX_MARK
    for place in range(tables.pool_sizes[c.BLIND]):
        key = tables.pools[c.BLIND, place]
        min_ante = tables.entries[key].min_ante
        is_eligible = 0 < min_ante <= max(run.ante, 1) and needs_finisher == (min_ante == c.LAST_ANTE)
        if is_eligible and run.marks[key] <= fewest:
            if run.marks[key] < fewest:
                fewest = run.marks[key]
                count = 0
            run.order[count] = key
            count += 1
    run.boss = run.order[pick(run, tables, _BOSS, count)]
    run.marks[run.boss] = min(fewest + 1, _MAX_MARK)


@kit.rule
def draw_ante(run: Run, tables: RunTables) -> None:
    """Draw the ante's two skip tags and its boss."""
    for stage in range(2):
        run.skip_tags[stage] = pick_key(run, tables, c.TAG, _TAG)
    draw_boss(run, tables)


@kit.rule
def cash_out(run: Run, tables: RunTables) -> None:
    """Collect the payout and open the shop."""
    shuffle_pile(run, tables, _CASH_OUT)
    run.money += run.payout
    if run.stage == c.SMALL:
        draw_ante(run, tables)
    open_shop(run, tables)


@kit.rule
def has_orbitals(run: Run) -> bool:
    """Return whether the hand types of this ante's Orbital Tags have been drawn."""
    return run.orbital_antes[run.ante % ANTES_KEPT] == run.ante + ANTES_KEPT


@kit.rule
def enter_blind_select(run: Run, tables: RunTables) -> None:
    """Go to the choice of blind. On an ante's first visit, draw a hand type for each possible Orbital Tag."""
    run.phase = c.BLIND_SELECT
    if not has_orbitals(run):
        run.orbital_antes[run.ante % ANTES_KEPT] = run.ante + ANTES_KEPT
        for stage in range(3):
            run.orbitals[run.ante % ANTES_KEPT, stage] = pick_hand_type(run, tables, _ORBITAL, -1)


@kit.rule
def skip_blind(run: Run, tables: RunTables) -> None:
    """Skip the next blind for its tag."""
    add_tag(run, tables, run.skip_tags[run.stage])
    run.skips += 1
    run.stage += 1


@kit.rule
def resolve_tags(run: Run, tables: RunTables) -> None:
    """Apply the tags that act at once. One that opens a pack makes the rest wait until it closes."""
    while run.phase == c.BLIND_SELECT:
        key = take_tag(run, tables, c.REDRAWS_BOSS, c.LEVELS_UP)
        if not key:
            return
        effect = tables.entries[key].rule
        if effect == c.REDRAWS_BOSS:
            run.is_boss_rerolled = True
            draw_boss(run, tables)
        elif effect == c.OPENS_PACK:
            open_pack(run, tables, tables.entries[key].amount)
        elif effect == c.LEVELS_UP:
            run.levels[run.orbitals[run.ante % ANTES_KEPT, run.stage - 1]] += 3
        elif effect == c.TOPS_UP:
            for _ in range(2):
                if has_joker_room(run):
                    add_random_item(run, tables, c.COMMON, _TOP_UP)
                    update_jokers(run, tables)
        elif effect == c.PAYS_FOR_HANDS:
            run.money += run.hands_played
        elif effect == c.PAYS_FOR_DISCARDS:
            run.money += run.unused_discards
        elif effect == c.PAYS_FOR_SKIPS:
            run.money += 5 * run.skips
        elif effect == c.DOUBLES_MONEY:
            run.money += min(max(run.money, 0), 40)
