"""The compact and classic layouts: masks, observations, hidden state and rewards."""

import itertools

import gymnasium
import numpy as np
import pytest

import playmill
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import KEYS
from playmill.games.balatro.game import BalatroSettings, make_game
from playmill.games.balatro.rules import legality
from playmill.games.balatro.text.notation import card_words, describe, first
from playmill.games.balatro.text.starts import make_start
from playmill.kit.interpreted import proxy
from playmill.kit.single_env import SingleEnv
from support import started
from support.balatro import checked_game, mixed_starts

COMPACT = BalatroSettings(layout="compact")
LAYOUTS = pytest.mark.parametrize("layout", ["compact", "classic"])


@pytest.fixture(scope="module")
def starts():
    return mixed_starts(1, plain=False)


@pytest.fixture(scope="module")
def states(starts):
    """Return states from all phases of runs with custom starts."""
    envs = started(make_game(starts, BalatroSettings(endless=True, layout="compact")), 512)
    envs.play_randomly(150)
    return envs.state_arrays()["states"].copy()


@pytest.mark.slow
def test_random_play_breaks_no_invariant():
    envs = started(checked_game(mixed_starts(2)), 256, mode="checked")
    envs.play_randomly(500)
    assert (envs.states.ante > c.LAST_ANTE).any()
    assert set(envs.states.phase) == set(range(c.GAME_OVER))


def masked(env, slot):
    """Return the mask of a slot, given the action's earlier slots."""
    env._call("legal", slot)
    start = env.buffers.slots[slot].start
    width = env.buffers.slots[slot].width
    return env.buffers.masks[0, start : start + width].copy()


def allowed_actions(env, slot=0):
    """Yield every action that the masks allow."""
    if slot == len(env.buffers.slots):
        yield env.buffers.actions.view(env.game.action_layout.dtype)[0, 0]
        return
    options = np.flatnonzero(masked(env, slot))
    assert len(options)
    is_done = env.buffers.skips[0, 1] == len(env.buffers.slots)
    for option in options:
        env.buffers.actions[0, slot] = option
        yield from allowed_actions(env, len(env.buffers.slots) if is_done else slot + 1)
    env.buffers.actions[0, slot] = 0


def move_of(action):
    """Return the four parts of the move that an action of either layout describes."""

    def bits(name):
        return sum(1 << int(place) for place in np.flatnonzero(action[name]))

    verb = int(action["type"])
    if "cards" in action.dtype.names:
        return verb, int(action["index"]), int(action["option"]), bits("cards")
    if not legality.takes_index(verb):
        return verb, 0, bits("second"), bits("first")
    (index,) = np.flatnonzero(action["first"])
    second = bits("second")
    if verb == c.MOVE_JOKER:
        return verb, index, *np.flatnonzero(action["second"]), 0
    return (verb, index, second, 0) if verb == c.BUY_CARD else (verb, index, 0, second)


def legal_moves(run, tables):
    """Yield every legal move, by trying them all."""
    for verb in range(len(c.VERBS)):
        indices = range(max(legality.index_count(run, verb), 1))
        options = range(legality.option_count(run, verb))
        cards = range(1 << run.held if legality.takes_cards(verb) else 1)
        moves = itertools.product([verb], indices, options, cards)
        yield from (move for move in moves if legality.is_in_phase(run, verb) and legality.is_legal(run, tables, *move))


@LAYOUTS
@pytest.mark.slow
def test_masks_allow_each_legal_move_once_and_nothing_else(starts, states, layout):
    env = SingleEnv(make_game(starts, BalatroSettings(layout=layout)), ["legal"])
    verbs = set()
    runs = states.view(env.state.dtype)[:, 0]
    small = (runs["held"] <= 7) & (runs["consumable_count"] <= 3) & (runs["joker_count"] <= 6)
    picked = [np.flatnonzero(small & (runs["phase"] == phase))[:5] for phase in range(c.GAME_OVER)]
    for number in np.concatenate(picked):
        env.buffers.states[0] = states[number]
        if number % 2 and env.state.phase == c.PLAY:
            env.state.curse = c.BELL
            env.state.deck[env.state.hand[number % env.state.held]].is_forced = True
        moves = sorted(map(move_of, allowed_actions(env)))
        assert moves == sorted(legal_moves(proxy(env.buffers.states.view(runs.dtype)[0, 0]), proxy(env.game.tables)))
        verbs |= {verb for verb, *_ in moves}
    assert len(verbs) >= 16


@LAYOUTS
@pytest.mark.slow
def test_a_masked_action_is_refused_and_changes_nothing(starts, states, layout):
    env = SingleEnv(make_game(starts, BalatroSettings(layout=layout)))
    rng = np.random.default_rng(3)
    for state in states:
        env.buffers.states[0] = state
        env.buffers.actions[:] = 0
        env.buffers.channels[:] = 0
        wrongs = []
        for slot in range(len(env.buffers.slots)):
            mask = masked(env, slot)
            env.buffers.actions[0, slot] = rng.choice(np.flatnonzero(mask))
            if env.buffers.skips[0, 1] <= slot and len(mask) > 2:
                wrongs += [(slot, option) for option in np.flatnonzero(~mask)]
        slot, option = wrongs[rng.integers(len(wrongs))]
        env.buffers.actions[0, slot] = option
        if env.buffers.actions[0, 0] in (c.PLAY_HAND, c.DISCARD_HAND) and rng.random() < 0.5:
            env.buffers.actions[0, 1:] = 0  # no card
        env.step(env.buffers.actions[0])
        assert env.buffers.channels[0].tolist() == [0, 0, 0, 0, 1]
        assert np.array_equal(env.buffers.states[0], state)


def seen(env):
    """Return all that an agent sees: the observation and the first masks."""
    return np.concatenate([*map(np.ravel, env.observe().values()), *(masked(env, slot) for slot in range(4))])


def states_with_secrets(env, states):
    """Put the env in some of the given states in turn, and then in rounds against each boss that hides something."""
    for state in states[:150]:
        env.buffers.states[0] = state
        yield
    for seed, boss in enumerate(["house", "mark", "wheel", "fish", "final_acorn", "final_bell"] * 10):
        env.reset(seed)
        env.state.stage = c.BOSS
        env.state.boss = KEYS[f"bl_{boss}"]
        env.state.ante = 20
        env.step(0)
        if env.state.phase == c.PLAY and env.step([c.PLAY_HAND, 0, 0, 1, 1, *[0] * 46]) == playmill.kit.ONGOING:
            yield


@pytest.mark.slow
def test_hidden_state_shows_in_no_observation_or_mask(starts, states):
    env = SingleEnv(make_game(starts, COMPACT))
    changed = dict.fromkeys(["hand", "jokers", "pile"], 0)
    run = proxy(env.buffers.states.view(env.state.dtype)[0, 0])
    tables = proxy(env.game.tables)

    def truth():
        told = describe(run, tables) | {"pile": first(run.pile, run.pile_size)}
        return [told.get(name) for name in changed], sorted(
            card_words(card, False) for card in run.deck[: run.deck_size]
        )

    for _ in states_with_secrets(env, states):
        env.buffers.actions[0] = 0
        env.buffers.actions[0, 0] = (c.SELL_JOKER, c.USE_CONSUMABLE, c.PLAY_HAND)[run.serial % 3]
        before = seen(env)
        (parts, deck) = truth()
        env.resample_hidden(1)
        np.testing.assert_array_equal(seen(env), before)
        new_parts, new_deck = once = truth()
        assert new_deck == deck
        for name, old, new in zip(changed, parts, new_parts, strict=True):
            changed[name] += old != new
        env.resample_hidden(2)
        env.resample_hidden(1)
        assert truth() == once, "what was hidden decided what is drawn"
    assert min(changed.values()) >= 5, changed


def test_resampling_redraws_the_streams():
    env = SingleEnv(make_game(make_start("SAME", 0, 1), COMPACT))
    hands = set()
    for seed in (None, None, 1, 2):
        env.reset()
        if seed:
            env.resample_hidden(seed)
        env.step(0)
        hands.add(tuple(env.state.hand[:8]))
    assert len(hands) == 3


def test_the_classic_observation_spells_out_the_compact_one(starts, states):
    compact, classic = (
        SingleEnv(make_game(starts, BalatroSettings(layout=name)), ["observe"]) for name in ("compact", "classic")
    )
    for state in states[:100]:
        compact.buffers.states[0] = classic.buffers.states[0] = state
        flat = classic.observe()
        for block, values in zip(compact.game.observation_layout.blocks, compact.observe().values(), strict=True):
            spelled = np.eye(block.vocabulary)[values.astype(int), 1:] if block.vocabulary else values
            np.testing.assert_array_equal(flat[block.name], spelled.ravel())


def test_the_classic_reward():
    game = make_game(make_start("A", 0, 1, {"level": 10**4}), BalatroSettings(layout="classic", reward="classic"))
    env = SingleEnv(game)
    weights = np.array(list(game.rewards.values()))
    paid = []

    def step(verb, cards=0):
        env.buffers.channels[:] = 0
        outcome = env.step([verb, *[1] * cards, *[0] * (96 - cards)])
        paid.append(env.buffers.channels[0] @ weights)
        return outcome

    env.reset()
    step(c.PLAY_HAND, 1)
    for blind in range(24):
        env.state.boss = KEYS["bl_wall"]
        step(c.SELECT_BLIND)
        assert (step(c.PLAY_HAND, 5) == playmill.kit.SUCCESS) == (blind == 23)
        step(c.TAKE_PAYOUT), step(c.NEXT_ROUND)
    total = 8 * (20 + 25 + 30)
    assert [reward for reward in paid if reward] == [-5, *[20, 25, 30] * 7, 20, 25, 30 + total]


@pytest.mark.parametrize("masks", [True, False])
@pytest.mark.slow
def test_the_classic_layout_is_a_torchrl_env(masks):
    from torchrl.envs import GymWrapper, check_env_specs

    env = gymnasium.make("playmill.envs:playmill/balatro-v0", layout="classic", reward="classic", masks=masks)
    assert isinstance(env.observation_space, gymnasium.spaces.Box)
    check_env_specs(GymWrapper(env))


def test_an_agent_cannot_move_jokers_for_ever():
    env = SingleEnv(make_game(make_start("A", 0, 1, {"jokers": ["egg", "joker"]}), COMPACT))
    env.reset()
    for _ in range(4):
        assert masked(env, 0)[c.MOVE_JOKER]
        env.step([c.MOVE_JOKER, 0, 1, *[0] * 48])
    assert not masked(env, 0)[c.MOVE_JOKER]
