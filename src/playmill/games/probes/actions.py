"""Probes of choosing an action. Each episode is one step, in answer to a random cue.

A rule that several probes share is compiled only once.
"""

import functools

from playmill import kit

NUM_CUES = 3


class CueState(kit.Record):
    """The state of every probe in this file."""

    cue: kit.i32  # from 0 to NUM_CUES - 1
    target: kit.f64  # from -1 to 1
    rng: kit.Rng


@kit.rule
def sample_cue(state: CueState, tables: kit.Tables) -> None:
    state.cue = kit.below(state.rng, NUM_CUES)
    state.target = kit.uniform(state.rng, -1.0, 1.0)


@kit.rule
def observe_cue(state: CueState, tables: kit.Tables, out: kit.Observation) -> None:
    out.cue[0] = state.cue
    out.target[0] = state.target


@kit.rule
def end_episode(reward: kit.Channels, is_correct: bool) -> kit.Outcome:
    """Pay 1 for a correct action and nothing for a wrong one, and return the outcome."""
    if is_correct:
        reward.score += 1.0
        return kit.SUCCESS
    return kit.FAILURE


_cue_game = functools.partial(
    kit.Game,
    state=CueState,
    observation={"cue": kit.Ids(1, NUM_CUES), "target": kit.Vector(1)},
    reset=sample_cue,
    observe=observe_cue,
    perfect_information=True,
)


# bandit

NUM_ARMS = 4
PAYING_ARM = 2


def bandit() -> kit.Game:
    """Tests the sign of the policy gradient.

    Of four arms, only arm 2 pays. Always pulling it earns a return of 1.
    """
    return _cue_game(action={"arm": kit.Choice(NUM_ARMS)}, step=step_bandit)


@kit.rule
def step_bandit(state: CueState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    return end_episode(reward, action.arm == PAYING_ARM)


# offset

SIGNAL_OFFSET = 1000.0
SIGNAL_PER_CUE = 0.1


def offset() -> kit.Game:
    """Tests that observations are normalised.

    A cue of 0, 1 or 2 is shown as 1000.0, 1000.1 or 1000.2. Answering with the cue earns a return of 1.
    """
    return _cue_game(
        observation={"signal": kit.Vector(1)},
        action={"answer": kit.Choice(NUM_CUES)},
        observe=observe_offset,
        step=step_offset,
    )


@kit.rule
def observe_offset(state: CueState, tables: kit.Tables, out: kit.Observation) -> None:
    out.signal[0] = SIGNAL_OFFSET + SIGNAL_PER_CUE * state.cue


@kit.rule
def step_offset(state: CueState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    return end_episode(reward, action.answer == state.cue)


# haystack

HAYSTACK_SIZE = 8000


def haystack() -> kit.Game:
    """Tests masks over a large choice.

    Of 8,000 options, one to three are legal. Choosing the lowest legal option earns a return of 1.
    """
    return _cue_game(action={"straw": kit.Choice(HAYSTACK_SIZE)}, legal=mask_haystack, step=step_haystack)


@kit.rule
def needle(cue: int) -> int:
    """Return the option that pays for a cue. The needles are spread over the haystack, from its end downward."""
    return HAYSTACK_SIZE - 1 - cue * (HAYSTACK_SIZE // NUM_CUES)


@kit.rule
def mask_haystack(state: CueState, tables: kit.Tables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Allow only the needles of this cue and of the lower cues."""
    mask[:] = False
    for cue in range(state.cue + 1):
        mask[needle(cue)] = True


@kit.rule
def step_haystack(state: CueState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    return end_episode(reward, action.straw == needle(state.cue))


# aim

AIM_TOLERANCE = 0.25


def aim() -> kit.Game:
    """Tests continuous actions.

    The reward is minus the distance from the chosen angle to a target that is shown, so the best return is 0. A
    distance under 0.25 is a success.
    """
    return _cue_game(action={"angle": kit.Real(-2.0, 2.0)}, step=step_aim)


@kit.rule
def step_aim(state: CueState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    distance = abs(action.angle - state.target)
    reward.score -= distance
    return kit.SUCCESS if distance < AIM_TOLERANCE else kit.FAILURE


# verbs

WAIT, PICK, AIM = range(3)  # the options of `action.verb`, and the cues that ask for them
NUM_CARDS = 4
MAX_PICKED = 2
VERB_AIM_TOLERANCE = 0.5

# The action's slots, in the order in which they are chosen: the verb, a switch for each card, and the angle.
VERB_SLOT = 0
FIRST_CARD_SLOT = 1
ANGLE_SLOT = FIRST_CARD_SLOT + NUM_CARDS


def verbs() -> kit.Game:
    """Tests an action of several parts, whose masks depend on the earlier parts.

    The cue names a verb. Choosing it earns a return of 1, if "pick" comes with cards 1 and 3, and "aim" with an angle
    within 0.5 of the target.
    """
    return _cue_game(
        action={
            "verb": kit.Choice(["wait", "pick", "aim"]),
            "cards": kit.Switches(NUM_CARDS),
            "angle": kit.Real(-2.0, 2.0),
        },
        legal=mask_verbs,
        step=step_verbs,
    )


@kit.rule
def mask_verbs(state: CueState, tables: kit.Tables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Let PICK take one or two cards, and AIM an angle. A slot that the verb does not use has one legal value."""
    if slot == ANGLE_SLOT:
        mask[0] = action.verb == AIM  # a real number's mask says whether it is used
    elif slot != VERB_SLOT:
        card = slot - FIRST_CARD_SLOT
        num_picked = 0
        for earlier_card in range(card):
            num_picked += action.cards[earlier_card]
        must_pick = action.verb == PICK and num_picked == 0 and card == NUM_CARDS - 1
        mask[0] = not must_pick
        mask[1] = action.verb == PICK and num_picked < MAX_PICKED


@kit.rule
def step_verbs(state: CueState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    is_correct = action.verb == state.cue
    if state.cue == PICK:
        is_correct = is_correct and action.cards[1] == 1 and action.cards[3] == 1
    elif state.cue == AIM:
        is_correct = is_correct and abs(action.angle - state.target) < VERB_AIM_TOLERANCE
    return end_episode(reward, is_correct)
