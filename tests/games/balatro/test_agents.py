"""What agents meet: masks, observations, hidden state and rewards."""

import itertools

import gymnasium
import numpy as np
import pytest

import playmill
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import KEYS
from playmill.games.balatro.game import Settings, game_of
from playmill.games.balatro.rules import legality
from playmill.games.balatro.text.notation import card_words, describe, first
from playmill.games.balatro.text.sitting import Move
from playmill.games.balatro.text.starts import make_start
from playmill.kit.interpreted import proxy
from playmill.kit.single_env import SingleEnv
from support import started
from support.balatro import mixed_starts, watched_game

COMPACT = Settings(layout="compact")
LAYOUTS = pytest.mark.parametrize("layout", ["compact", "classic"])


@pytest.fixture(scope="module")
def starts():
    return mixed_starts(1, plain=False)


@pytest.fixture(scope="module")
def states(starts):
    """From all phases of rich runs."""
    envs = started(game_of(starts, Settings(endless=True, layout="compact")), 512)
    envs.play_randomly(150)
    return envs.state_arrays()["states"].copy()


def test_random_play_breaks_no_invariant():
    envs = started(watched_game(mixed_starts(2)), 256, mode="checked")
    envs.play_randomly(1000)
    assert (envs.states.ante > t.LAST_ANTE).any()
    assert set(envs.states.phase) == set(range(t.GAME_OVER))


def masked(solo, slot):
    solo._call("legal", slot)
    start, width = solo.buffers.slots[slot].start, solo.buffers.slots[slot].width
    return solo.buffers.masks[0, start : start + width].copy()


def allowed_actions(solo, slot=0):
    if slot == len(solo.buffers.slots):
        yield solo.buffers.actions.view(solo.game.action_layout.dtype)[0, 0]
        return
    options = np.flatnonzero(masked(solo, slot))
    assert len(options)
    is_done = solo.buffers.skips[0, 1] == len(solo.buffers.slots)
    for option in options:
        solo.buffers.actions[0, slot] = option
        yield from allowed_actions(solo, len(solo.buffers.slots) if is_done else slot + 1)
    solo.buffers.actions[0, slot] = 0


def move_of(action):
    def bits(name):
        return sum(1 << int(place) for place in np.flatnonzero(action[name]))

    verb = int(action["type"])
    if "cards" in action.dtype.names:
        return Move(verb, int(action["index"]), int(action["option"]), bits("cards"))
    if not legality.takes_index(verb):
        return Move(verb, 0, bits("second"), bits("first"))
    (index,), second = np.flatnonzero(action["first"]), bits("second")
    if verb == t.MOVE_JOKER:
        return Move(verb, index, *np.flatnonzero(action["second"]))
    return Move(verb, index, second) if verb == t.BUY_CARD else Move(verb, index, 0, second)


def legal_moves(run, book):
    for verb in range(len(t.VERBS)):
        indices, options = range(max(legality.index_count(run, verb), 1)), range(legality.option_count(run, verb))
        cards = range(1 << run.held if legality.takes_cards(verb) else 1)
        moves = map(Move._make, itertools.product([verb], indices, options, cards))
        yield from (move for move in moves if legality.is_in_phase(run, verb) and legality.is_legal(run, book, *move))


@LAYOUTS
def test_masks_allow_each_legal_move_once_and_nothing_else(starts, states, layout):
    solo, verbs = SingleEnv(game_of(starts, Settings(layout=layout)), ["legal"]), set()
    runs = states.view(solo.state.dtype)[:, 0]
    small = (runs["held"] <= 7) & (runs["consumable_count"] <= 3) & (runs["joker_count"] <= 6)
    picked = [np.flatnonzero(small & (runs["phase"] == phase))[:5] for phase in range(t.GAME_OVER)]
    for number in np.concatenate(picked):
        solo.buffers.states[0] = states[number]
        if number % 2 and solo.state.phase == t.PLAY:
            solo.state.curse, solo.state.deck[solo.state.hand[number % solo.state.held]].is_forced = t.BELL, True
        moves = sorted(map(move_of, allowed_actions(solo)))
        assert moves == sorted(legal_moves(proxy(solo.buffers.states.view(runs.dtype)[0, 0]), proxy(solo.game.tables)))
        verbs |= {move.verb for move in moves}
    assert len(verbs) >= 16


@LAYOUTS
def test_a_masked_action_is_refused_and_changes_nothing(starts, states, layout):
    solo, rng = SingleEnv(game_of(starts, Settings(layout=layout))), np.random.default_rng(3)
    for state in states:
        solo.buffers.states[0], solo.buffers.actions[:], solo.buffers.channels[:] = state, 0, 0
        wrongs = []
        for slot in range(len(solo.buffers.slots)):
            mask = masked(solo, slot)
            solo.buffers.actions[0, slot] = rng.choice(np.flatnonzero(mask))
            if solo.buffers.skips[0, 1] <= slot and len(mask) > 2:
                wrongs += [(slot, option) for option in np.flatnonzero(~mask)]
        slot, option = wrongs[rng.integers(len(wrongs))]
        solo.buffers.actions[0, slot] = option
        if solo.buffers.actions[0, 0] in (t.PLAY_HAND, t.DISCARD_HAND) and rng.random() < 0.5:
            solo.buffers.actions[0, 1:] = 0  # no card
        solo.step(solo.buffers.actions[0])
        assert solo.buffers.channels[0].tolist() == [0, 0, 0, 0, 1]
        assert np.array_equal(solo.buffers.states[0], state)


def seen(solo):
    return np.concatenate([*map(np.ravel, solo.observe().values()), *(masked(solo, slot) for slot in range(4))])


def hiding_states(solo, states):
    """Those given, and rounds against each boss that hides something."""
    for state in states[:150]:
        solo.buffers.states[0] = state
        yield
    for seed, boss in enumerate(["house", "mark", "wheel", "fish", "final_acorn", "final_bell"] * 10):
        solo.reset(seed)
        solo.state.stage, solo.state.boss, solo.state.ante = t.BOSS, KEYS[f"bl_{boss}"], 20
        solo.step(0)
        if solo.state.phase == t.PLAY and solo.step([t.PLAY_HAND, 0, 0, 1, 1, *[0] * 46]) == playmill.kit.ONGOING:
            yield


def test_hidden_state_shows_in_no_observation_or_mask(starts, states):
    solo, changed = SingleEnv(game_of(starts, COMPACT)), dict.fromkeys(["hand", "jokers", "pile"], 0)
    run, book = proxy(solo.buffers.states.view(solo.state.dtype)[0, 0]), proxy(solo.game.tables)

    def truth():
        told = describe(run, book) | {"pile": first(run.pile, run.pile_size)}
        return [told.get(name) for name in changed], sorted(
            card_words(card, False) for card in run.deck[: run.deck_size]
        )

    for _ in hiding_states(solo, states):
        solo.buffers.actions[0] = 0
        solo.buffers.actions[0, 0] = (t.SELL_JOKER, t.USE_CONSUMABLE, t.PLAY_HAND)[run.serial % 3]
        before, (parts, deck) = seen(solo), truth()
        solo.resample_hidden(1)
        np.testing.assert_array_equal(seen(solo), before)
        new_parts, new_deck = once = truth()
        assert new_deck == deck
        for name, old, new in zip(changed, parts, new_parts, strict=True):
            changed[name] += old != new
        solo.resample_hidden(2)
        solo.resample_hidden(1)
        assert truth() == once, "what was hidden decided what is drawn"
    assert min(changed.values()) >= 5, changed


def test_resampling_redraws_the_streams(starts):
    solo, hands = SingleEnv(game_of(make_start("SAME", 0, 1), COMPACT)), set()
    for seed in (None, None, 1, 2):
        solo.reset()
        if seed:
            solo.resample_hidden(seed)
        solo.step(0)
        hands.add(tuple(solo.state.hand[:8]))
    assert len(hands) == 3


def test_the_classic_observation_spells_out_the_compact_one(starts, states):
    compact, classic = (
        SingleEnv(game_of(starts, Settings(layout=name)), ["observe"]) for name in ("compact", "classic")
    )
    for state in states[:100]:
        compact.buffers.states[0] = classic.buffers.states[0] = state
        flat = classic.observe()
        for block, values in zip(compact.game.observation_layout.blocks, compact.observe().values(), strict=True):
            spelled = np.eye(block.vocabulary)[values.astype(int), 1:] if block.vocabulary else values
            np.testing.assert_array_equal(flat[block.name], spelled.ravel())


def test_the_classic_reward():
    game = game_of(make_start("A", 0, 1, {"level": 10**4}), Settings(layout="classic", reward="classic"))
    solo, weights, paid = SingleEnv(game), np.array(list(game.rewards.values())), []

    def step(verb, cards=0):
        solo.buffers.channels[:] = 0
        outcome = solo.step([verb, *[1] * cards, *[0] * (96 - cards)])
        paid.append(solo.buffers.channels[0] @ weights)
        return outcome

    solo.reset()
    step(t.PLAY_HAND, 1)
    for blind in range(24):
        solo.state.boss = KEYS["bl_wall"]
        step(t.SELECT_BLIND)
        assert (step(t.PLAY_HAND, 5) == playmill.kit.SUCCESS) == (blind == 23)
        step(t.TAKE_PAYOUT), step(t.NEXT_ROUND)
    total = 8 * (20 + 25 + 30)
    assert [reward for reward in paid if reward] == [-5, *[20, 25, 30] * 7, 20, 25, 30 + total]


@pytest.mark.parametrize("masks", [True, False])
def test_the_classic_layout_is_a_torchrl_env(masks):
    from torchrl.envs import GymWrapper, check_env_specs

    env = gymnasium.make("playmill.envs:playmill/balatro-v0", layout="classic", reward="classic", masks=masks)
    assert isinstance(env.observation_space, gymnasium.spaces.Box)
    check_env_specs(GymWrapper(env))


def test_an_agent_cannot_move_jokers_for_ever():
    solo = SingleEnv(game_of(make_start("A", 0, 1, {"jokers": ["egg", "joker"]}), COMPACT))
    solo.reset()
    for _ in range(4):
        assert masked(solo, 0)[t.MOVE_JOKER]
        solo.step([t.MOVE_JOKER, 0, 1, *[0] * 48])
    assert not masked(solo, 0)[t.MOVE_JOKER]
