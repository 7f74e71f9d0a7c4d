"""The result of a match as plain text."""

from playmill.evaluation.match import Match, Pairing
from playmill.ui.text import format_estimate, format_rating
from playmill.utils.formatting import format_columns, plural


def describe_match(match: Match) -> str:
    """Return the players by rating, the results of each pair, and any cycles."""
    ranked = sorted(match.players, key=lambda player: -player.rating.mean)
    rows = [[player.name, format_rating(player.rating) + " *" * player.is_lower_limit] for player in ranked]
    lines = ["Elo ratings, with 95% intervals, on a scale on which random play has 0:", *format_columns(rows)]
    if any(player.is_lower_limit for player in ranked):
        lines.append("* It gave up no point to random play or to a player linked to it, so it may be much stronger.")

    header = ["first", "second", "wins", "draws", "losses", "score", "lead in return", "better"]
    lines += ["", f"Each pair played {plural(match.games, 'game')}, with the seats swapped on the same seeds:"]
    lines += format_columns([header, *map(_row, match.pairs + match.against_random)])
    if match.opening_moves:
        lines.append(f"Each game began with {plural(match.opening_moves, 'random move')}, so that the games vary.")
    if match.capped:
        lines.append(f"The step cap stopped {plural(match.capped, 'game')}, which count as far as they got.")
    for cycle in match.cycles:
        chain = ", which beats ".join([*cycle[1:], cycle[0]])
        lines.append(f"There is a cycle, which ratings cannot show: {cycle[0]} beats {chain}.")
    return "\n".join(lines)


def _row(pair: Pairing) -> list[str]:
    counts = [f"{count:,}" for count in (pair.wins, pair.draws, pair.losses)]
    estimates = [format_estimate(pair.score, rate=True, unit="games"), format_estimate(pair.margin, unit="games")]
    return [pair.first, pair.second, *counts, *estimates, pair.winner or "not clear"]
