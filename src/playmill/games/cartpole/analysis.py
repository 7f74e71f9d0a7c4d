"""How a policy's episodes end."""

from playmill import kit
from playmill.games.cartpole.rules import FALLEN


def analyse(played: kit.Episodes) -> list[kit.Table]:
    fell = ~played.successes & (abs(played.last_states.angle) > FALLEN)
    outcomes = {"lasted": played.successes, "the pole fell": fell, "the cart left the track": ~played.successes & ~fell}
    rows = [
        [name, (which.sum(), len(which)), played.lengths[which].mean() if which.any() else "-"]
        for name, which in outcomes.items()
    ]
    return [kit.Table("How episodes end", ["ending", "share", "mean length"], rows)]
