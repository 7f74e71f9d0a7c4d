"""Probes of acting: choices, masks, real numbers, and parts that depend on one another."""

import functools

from playmill import kit

ARMS, PAYING_ARM = 4, 2
HAYSTACK = 8000
CUES = 3
OFFSET = 1000.0

WAIT, PICK, AIM = range(3)
VERB_SLOT, FIRST_CARD_SLOT, CARDS = 0, 1, 4
ANGLE_SLOT = FIRST_CARD_SLOT + CARDS
AIM_TOLERANCE = 0.25


class Cued(kit.Record):
    """One step, in answer to a random cue."""

    cue: kit.i32
    target: kit.f64
    rng: kit.Rng


@kit.rule
def deal(state: Cued, tables: kit.Tables) -> None:
    state.cue = kit.below(state.rng, CUES)
    state.target = kit.uniform(state.rng, -1.0, 1.0)


@kit.rule
def show_cue(state: Cued, tables: kit.Tables, out: kit.Observation) -> None:
    out.cue[0] = state.cue
    out.target[0] = state.target


@kit.rule
def _pay(reward: kit.Channels, won: bool) -> kit.Outcome:
    reward.score += won
    return kit.SUCCESS if won else kit.FAILURE


_cued_game = functools.partial(
    kit.Game,
    state=Cued,
    reset=deal,
    observation={"cue": kit.Ids(1, CUES), "target": kit.Vector(1)},
    observe=show_cue,
    perfect_information=True,
)


@kit.rule
def pull(state: Cued, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    return _pay(reward, action.arm == PAYING_ARM)


def bandit() -> kit.Game:
    """One of four arms pays."""
    return _cued_game(action={"arm": kit.Choice(ARMS)}, step=pull)


@kit.rule
def show_offset(state: Cued, tables: kit.Tables, out: kit.Observation) -> None:
    out.signal[0] = OFFSET + 0.1 * state.cue


@kit.rule
def echo(state: Cued, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    return _pay(reward, action.answer == state.cue)


def offset() -> kit.Game:
    """Repeat a cue that is shown as a small difference near 1,000, which needs normalised observations."""
    return _cued_game(
        observation={"signal": kit.Vector(1)}, observe=show_offset, action={"answer": kit.Choice(CUES)}, step=echo
    )


@kit.rule
def needle(index: int) -> int:
    return HAYSTACK - 1 - index * (HAYSTACK // CUES)


@kit.rule
def allow_needles(state: Cued, tables: kit.Tables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    mask[:] = False
    for index in range(state.cue + 1):
        mask[needle(index)] = True


@kit.rule
def draw_straw(state: Cued, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    return _pay(reward, action.straw == needle(state.cue))


def haystack() -> kit.Game:
    """Of 8,000 options, one to three are legal, and one of those pays."""
    return _cued_game(action={"straw": kit.Choice(HAYSTACK)}, legal=allow_needles, step=draw_straw)


@kit.rule
def shoot(state: Cued, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    miss = abs(action.angle - state.target)
    reward.score -= miss
    return kit.SUCCESS if miss < AIM_TOLERANCE else kit.FAILURE


def aim() -> kit.Game:
    """Match a real number."""
    return _cued_game(action={"angle": kit.Real(-2.0, 2.0)}, step=shoot)


@kit.rule
def allow_by_verb(state: Cued, tables: kit.Tables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """PICK takes one or two cards, and AIM takes the angle. What a verb ignores has one legal value."""
    if slot == ANGLE_SLOT:
        mask[0] = action.verb == AIM
    elif slot != VERB_SLOT:
        picked = 0
        for card in range(slot - FIRST_CARD_SLOT):
            picked += action.cards[card]
        mask[0] = not (action.verb == PICK and picked == 0 and slot == ANGLE_SLOT - 1)
        mask[1] = action.verb == PICK and picked < 2


@kit.rule
def obey(state: Cued, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    won = action.verb == state.cue
    if state.cue == PICK:
        won = won and action.cards[1] == 1 and action.cards[3] == 1
    elif state.cue == AIM:
        won = won and abs(action.angle - state.target) < 2 * AIM_TOLERANCE
    return _pay(reward, won)


def verbs() -> kit.Game:
    """Obey a cue with a verb, and with the switches or the real number that the verb calls for."""
    verb, cards, angle = kit.Choice(["wait", "pick", "aim"]), kit.Switches(CARDS), kit.Real(-2.0, 2.0)
    return _cued_game(action={"verb": verb, "cards": cards, "angle": angle}, legal=allow_by_verb, step=obey)
