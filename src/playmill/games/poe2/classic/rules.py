"""The classic layout: one ring, omens as steps of their own, Stop, and a step limit."""

from playmill import kit
from playmill.games.poe2.classic.rewards import pay_for_step
from playmill.games.poe2.classic.state import ClassicState
from playmill.games.poe2.classic.tables import OMEN_COUNT, Classic
from playmill.games.poe2.env import rules
from playmill.games.poe2.env import scripted as recipe


@kit.rule
def legal(ring: ClassicState, tables: Classic, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """An active omen acts on the next currency that it matches, so that is refused if the two together are."""
    uses, offered = tables.resolved[ring.omens], tables.offered[rules.outline_of(ring, tables)]
    for currency in range(len(uses)):
        mask[currency] = offered[uses[currency]] and rules.suits_groups(ring, tables, uses[currency])
    for omen in range(OMEN_COUNT):
        mask[len(uses) + omen] = tables.omens_offered[ring.omens, omen]


@kit.rule
def _consume_omens(ring: ClassicState, tables: Classic, omens: int) -> int:
    """Returns how many of them were timely."""
    timely = 0
    for omen in range(OMEN_COUNT):
        if omens >> omen & 1:
            timely += ring.steps - ring.omen_steps[omen] <= tables.pay[0].timely_steps
            ring.omens_waiting -= 1
    ring.omens &= ~omens
    return timely


@kit.rule
def _craft(ring: ClassicState, tables: Classic, choice: int, reward: kit.Channels) -> kit.Outcome:
    uses = tables.resolved[ring.omens]
    if choice < len(uses):
        manners = tables.manners[uses[choice]]
        rules.apply(ring, tables, tables.uses[uses[choice]])
    else:
        manners = tables.manners[len(tables.manners) - 1]
        ring.omens |= 1 << (choice - len(uses))
        ring.omen_steps[choice - len(uses)] = ring.steps
        ring.omens_waiting += 1
        ring.omens_bought += 1
    ring.spent += tables.prices[choice]
    pay_for_step(ring, tables, manners, tables.prices[choice], _consume_omens(ring, tables, manners.omens), reward)
    if rules.is_finished(ring, tables):
        reward.general += tables.pay[0].success_bonus
        reward.success += 1.0
        return kit.SUCCESS
    return kit.FAILURE if tables.ends_when_blocked and ring.now.blocked else kit.ONGOING


@kit.rule
def step(ring: ClassicState, tables: Classic, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    ring.steps += 1
    if action.use == len(tables.prices) - 1:
        reward.general -= tables.pay[0].stop_penalty
        outcome = kit.FAILURE
    else:
        outcome = _craft(ring, tables, action.use, reward)
    if ring.omens_waiting and (outcome != kit.ONGOING or ring.steps == tables.max_steps):
        reward.omen -= tables.pay[0].unused_omen_penalty * ring.omens_waiting / ring.omens_bought
    return outcome


@kit.rule
def scripted(ring: ClassicState, tables: Classic, action: kit.Action) -> None:
    """The usual recipe, with Stop in place of a new base."""
    recipe.scripted(ring, tables, action)
    action.use = tables.manners[action.use].action
