"""Reading a save's blinds, tags and round."""

from playmill import InputError
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules import antes
from playmill.games.balatro.rules.rounds import blind_of, goal_of
from playmill.games.balatro.saves.cards import HAND_TYPES, key_of
from playmill.games.balatro.saves.table import Table
from playmill.games.balatro.state import ANTES_KEPT, MAX_TAGS, Run
from playmill.games.balatro.tables import RunTables

STAGE_NAMES = ("Small", "Big", "Boss")
MAX_TURNS = 10_000  # hands or discards

_BLIND = (c.BLIND,)
_TAG = (c.TAG,)


def is_ante_over(save: Table) -> bool:
    """Return whether the ante's boss is beaten, and the next has not been drawn."""
    return _open_stage(save) is None


def _open_stage(save: Table) -> int | None:
    states = save["GAME"]["round_resets"]["blind_states"]
    for stage, name in enumerate(STAGE_NAMES):
        if states.text(name) not in ("Defeated", "Skipped"):
            return stage
    return None


def read_ante(save: Table, run: Run) -> None:
    """Read the ante's blinds, the tags for skipping them, its voucher, and the tags that the run holds."""
    game = save["GAME"]
    resets = game["round_resets"]
    run.stage = _open_stage(save) or c.SMALL
    run.boss = key_of(resets["blind_choices"].text("Boss"), _BLIND, "blind")
    run.is_boss_rerolled = resets.flag("boss_rerolled")
    for stage, name in enumerate(STAGE_NAMES[: c.BOSS]):
        key_of(resets["blind_choices"].text(name, "bl_small"), _BLIND, "blind")
        run.skip_tags[stage] = key_of(resets["blind_tags"].text(name), _TAG, "tag")
    run.voucher = _ante_voucher(game["current_round"])

    choices = game.optional("orbital_choices").optional(run.ante)
    if choices.fields:
        run.orbital_antes[run.ante % ANTES_KEPT] = run.ante + ANTES_KEPT
    for stage, name in enumerate(STAGE_NAMES):
        run.orbitals[run.ante % ANTES_KEPT, stage] = choices.look_up(name, HAND_TYPES, "poker hand", "High Card")
    tags = save.optional("tags").as_list()
    if len(tags) > MAX_TAGS:
        raise InputError(f"It has {len(tags):,} tags, and playmill takes up to {MAX_TAGS}.")
    for place, tag in enumerate(tags):
        run.tags[place] = key_of(tag.text("key"), _TAG, "tag")
    run.tag_count = len(tags)


def _ante_voucher(current: Table) -> int:
    """Return the key of the ante's voucher, or 0 if it is gone. Steamodded keeps a table of them."""
    if not current.flag("voucher"):
        return 0
    if isinstance(current.fields["voucher"], str):
        return key_of(current.text("voucher"), (c.VOUCHER,), "voucher")
    to_offer = current["voucher"].optional("spawn")
    keys = [key_of(name, (c.VOUCHER,), "voucher") for name in to_offer.fields if to_offer.flag(name)]
    return min(keys, default=0)


def read_round(save: Table, run: Run, tables: RunTables, phase: int) -> None:
    """Read the blind that is being played or has just been passed, and what its boss has done so far."""
    game = save["GAME"]
    blind = save["BLIND"]
    current = game["current_round"]
    stage = run.stage if phase == c.PLAY else (run.stage - 1) % 3
    named = blind.text("config_blind", "")
    run.blind = key_of(named, _BLIND, "blind") if named else blind_of(run, tables, stage)
    run.is_boss_off = blind.flag("disabled") or (stage == c.BOSS and run.perks[c.NO_BOSS] > 0)
    # The game lifts a boss's effect as it clears the blind's name, which may be before or after its snapshot.
    is_in_force = not run.is_boss_off and (phase == c.PLAY or bool(named))
    run.curse = tables.entries[run.blind].boss_effect if is_in_force else c.NO_BOSS_EFFECT
    run.goal = blind.number("chips", 0) or goal_of(run, tables, run.blind)
    run.score = game.number("chips", 0)
    run.hands_used = current.integer("hands_played", 0)
    run.discards_used = current.integer("discards_used", 0)
    run.extra_hand_size = game["round_resets"].integer("temp_handsize", 0, high=1000) - (run.curse == c.MANACLE)
    if run.curse == c.NEEDLE:
        run.taken_hands = blind.integer("hands_sub", max(run.perks[c.HANDS] - 1, 0), high=MAX_TURNS)
    elif run.curse == c.WATER:
        run.taken_discards = blind.integer("discards_sub", max(run.perks[c.DISCARDS], 0), high=MAX_TURNS)
    elif run.curse == c.EYE:
        for name, hand in HAND_TYPES.items():
            run.round_plays[hand] = max(run.round_plays[hand], blind.optional("hands").flag(name))
    elif run.curse == c.MOUTH:
        most_played = max(range(c.HAND_TYPES), key=lambda hand: run.round_plays[hand])
        run.only_hand = blind.look_up("only_hand", HAND_TYPES, "poker hand") if blind.flag("only_hand") else most_played


def begin_blind_select(save: Table, run: Run, tables: RunTables) -> None:
    """Do what the game does after its snapshot of the choice of blind: draw Orbital Tags, and apply waiting tags."""
    antes.enter_blind_select(run, tables)
    for tag in save.optional("tags").as_list():
        hand = tag.optional("ability").text("orbital_hand", "")
        if hand in HAND_TYPES:
            run.orbitals[run.ante % ANTES_KEPT, run.stage - 1] = HAND_TYPES[hand]
    antes.resolve_tags(run, tables)
