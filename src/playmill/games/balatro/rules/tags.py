"""The queue of tags."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.state import MAX_TAGS, Book, Run


@kit.rule
def take_tag(run: Run, book: Book, least: int, most: int) -> int:
    """Remove the oldest whose rule is in this range, and return its key, or else 0."""
    for place in range(run.tag_count):
        key = run.tags[place]
        if least <= book.entries[key].rule <= most:
            run.tag_count = kit.remove(run.tags, place, run.tag_count)
            return key
    return 0


@kit.rule
def spend_tag(run: Run, book: Book, rule: int) -> int:
    return take_tag(run, book, rule, rule)


@kit.rule
def gain_tag(run: Run, book: Book, key: int) -> None:
    """Past the capacity it is lost."""
    count = 1
    while key != book.double_tag and spend_tag(run, book, t.DOUBLES):
        count += 1
    run.is_inexact |= run.tag_count + count > MAX_TAGS
    for _ in range(min(count, MAX_TAGS - run.tag_count)):
        run.tags[run.tag_count] = key
        run.tag_count += 1
