"""The queue of tags."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.state import MAX_TAGS, Run
from playmill.games.balatro.tables import RunTables


@kit.rule
def take_tag(run: Run, tables: RunTables, first_effect: int, last_effect: int) -> int:
    """Remove the oldest tag whose effect is in this range, and return its key, or 0 if there is none."""
    for place in range(run.tag_count):
        key = run.tags[place]
        if first_effect <= tables.entries[key].rule <= last_effect:
            run.tag_count = kit.remove(run.tags, place, run.tag_count)
            return key
    return 0


@kit.rule
def spend_tag(run: Run, tables: RunTables, effect: int) -> int:
    """Remove the oldest tag with an effect, and return its key, or 0 if there is none."""
    return take_tag(run, tables, effect, effect)


@kit.rule
def add_tag(run: Run, tables: RunTables, key: int) -> None:
    """Add a tag, and a copy for each Double Tag. Tags beyond MAX_TAGS are lost."""
    count = 1
    while key != tables.double_tag and spend_tag(run, tables, c.DOUBLES):
        count += 1
    run.is_inexact |= run.tag_count + count > MAX_TAGS
    for _ in range(min(count, MAX_TAGS - run.tag_count)):
        run.tags[run.tag_count] = key
        run.tag_count += 1
