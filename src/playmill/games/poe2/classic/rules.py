"""The classic layout's action mask and step. The actions are the currencies, then the omens, then Stop."""

from playmill import kit
from playmill.games.poe2.classic.rewards import add_step_reward
from playmill.games.poe2.classic.state import ClassicItemState
from playmill.games.poe2.classic.tables import NUM_OMENS, ClassicTables
from playmill.games.poe2.env import scripted
from playmill.games.poe2.env.effects import apply_use
from playmill.games.poe2.env.rules import modifiers_allow
from playmill.games.poe2.env.state import is_finished, summary_index


@kit.rule
def legal(item: ClassicItemState, tables: ClassicTables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Allow a currency if it is legal together with the active omens that act on it. Stop is always allowed."""
    uses = tables.use_by_currency[item.omens]
    is_legal = tables.is_legal[summary_index(item, tables)]
    num_currencies = len(uses)
    for currency in range(num_currencies):
        mask[currency] = is_legal[uses[currency]] and modifiers_allow(item, tables, uses[currency])
    for omen in range(NUM_OMENS):
        mask[num_currencies + omen] = tables.can_activate_omen[item.omens, omen]


@kit.rule
def step(item: ClassicItemState, tables: ClassicTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    constants = tables.constants[0]
    item.steps += 1
    stop_action = len(tables.action_prices) - 1
    if action.use == stop_action:
        reward.general -= constants.stop_penalty
        outcome = kit.FAILURE
    else:
        outcome = _use_currency_or_omen(item, tables, action.use, reward)
    is_last_step = outcome != kit.ONGOING or item.steps == tables.max_steps
    if is_last_step and item.omens_waiting:
        reward.omen -= constants.unused_omen_penalty * item.omens_waiting / item.omens_bought
    return outcome


@kit.rule
def choose_scripted_action(item: ClassicItemState, tables: ClassicTables, action: kit.Action) -> None:
    """Follow the usual scripted agent, with Stop in place of a new base."""
    scripted.choose_action(item, tables, action)
    action.use = tables.classic_uses[action.use].action


@kit.rule
def _use_currency_or_omen(
    item: ClassicItemState, tables: ClassicTables, action: int, reward: kit.Channels
) -> kit.Outcome:
    """Use a currency with the active omens that act on it, or activate an omen. An omen is paid for on activation."""
    uses = tables.use_by_currency[item.omens]
    num_currencies = len(uses)
    if action < num_currencies:
        classic_use = tables.classic_uses[uses[action]]
        apply_use(item, tables, uses[action])
    else:
        classic_use = tables.classic_uses[len(tables.classic_uses) - 1]
        omen = action - num_currencies
        item.omens |= 1 << omen
        item.omen_steps[omen] = item.steps
        item.omens_waiting += 1
        item.omens_bought += 1

    price = tables.action_prices[action]
    item.spent += price
    num_timely_omens = _consume_omens(item, tables, classic_use.omens)
    add_step_reward(item, tables, classic_use, price, num_timely_omens, reward)

    if is_finished(item, tables):
        reward.general += tables.constants[0].success_bonus
        reward.success += 1.0
        return kit.SUCCESS
    return kit.FAILURE if tables.ends_when_blocked and item.now.blocked else kit.ONGOING


@kit.rule
def _consume_omens(item: ClassicItemState, tables: ClassicTables, omens: int) -> int:
    """Deactivate the omens in the bitset `omens`, and return how many of them were timely."""
    num_timely = 0
    for omen in range(NUM_OMENS):
        if omens >> omen & 1:
            item.omens_waiting -= 1
            if item.steps - item.omen_steps[omen] <= tables.constants[0].timely_steps:
                num_timely += 1
    item.omens &= ~omens
    return num_timely
