"""The table that cartpole adds to `playmill report`."""

from playmill import kit
from playmill.games.cartpole.rules import MAX_ANGLE


def analyse(episodes: kit.Episodes) -> list[kit.Table]:
    """Return a table of the ways in which the evaluated episodes ended, with the share and mean length of each."""
    # These are boolean arrays, with one entry for each episode.
    failed = ~episodes.successes
    pole_fell = abs(episodes.last_states.angle) > MAX_ANGLE
    endings = {
        "lasted": episodes.successes,
        "the pole fell": failed & pole_fell,
        "the cart left the track": failed & ~pole_fell,
    }
    rows = []
    for ending, mask in endings.items():
        share = (mask.sum(), len(mask))  # the report shows a pair (hits, trials) as a rate with its interval
        mean_length = episodes.lengths[mask].mean() if mask.any() else "-"
        rows.append([ending, share, mean_length])
    return [kit.Table("How episodes end", ["ending", "share", "mean length"], rows)]
