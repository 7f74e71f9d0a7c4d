"""The classic layout, and the rewards v1 to v4 against sums worked by hand."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest

import playmill
from playmill import InputError, kit
from playmill.games.poe2.classic.reward_constants import RewardConstants, resolve_constants
from playmill.games.poe2.classic.tables import OMENS
from playmill.games.poe2.crafting.outcomes import OutcomeEnumerator
from support import build
from support.rings import USES, CraftingBench

TRANSMUTE = "Orb of Transmutation"
AUGMENT = "Orb of Augmentation"
ANNUL = "Orb of Annulment"
EXALT = "Exalted Orb"
FIRE = "Greater Essence of Insulation"
DEXTRAL = "Omen of Dextral Exaltation"
SINISTRAL = "Omen of Sinistral Exaltation"
MAKE_RARE = (TRANSMUTE, ANNUL, FIRE)  # leaves a Rare ring whose only modifier is a tier 3 fire resistance
UNREACHED = "LifeLeech t1, ManaLeech t1, ColdDamage t1, life t1, resistance t1"


def classic_bench(count=1, **settings):
    return CraftingBench(count, **{"layout": "classic", **settings})


def last_rewards(bench, *names):
    """Take these actions, and return the last one's reward by channel."""
    for name in names:
        bench.use(name)
    return dict(zip(bench.envs.game.rewards, bench.envs.channel_rewards[0].tolist(), strict=True))


def test_it_has_the_classic_sizes():
    game = build("poe2", layout="classic")
    names = game.action["use"].options
    kinds = [sum(word in name for name in names) for word in ("Orb", "Essence", "Alloy", "Omen", "Stop")]
    assert kinds == [17, 27, 3, 11, 1]
    assert len(names) == 59
    assert game.observation_layout.size == 99
    assert game.max_steps == 200
    paid_channels = [name for name, weight in game.rewards.items() if weight]
    assert paid_channels == ["general", "target", "omen", "cost", "guardrail"]


def test_a_currency_is_legal_just_when_it_is_with_its_active_omens():
    bench = classic_bench(8, prices="zero", goal=UNREACHED, ends_when_blocked=False)
    names = bench.envs.game.action["use"].options
    enumerator = OutcomeEnumerator(bench.task.catalog, bench.task.goal)
    use_by_items = {frozenset(use.names): use for use in USES}
    for _ in range(25):
        bench.envs.sample_actions()
        for index, mask in enumerate(bench.envs.masks):
            active = {omen for bit, omen in enumerate(OMENS) if bench.envs.states.omens[index] >> bit & 1}
            ring = bench.item(index)
            for name, is_legal in zip(names[: names.index(OMENS[0])], mask, strict=False):
                acting = active & {omen for use in USES if use.names[0] == name for omen in use.names}
                use = use_by_items[frozenset({name, *acting})]
                assert is_legal == (enumerator.refusal_reason(ring, use) is None)
        bench.envs.step()


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        ("cost", {"cost": -8.341}),
        ("v1", {"cost": -0.08341}),
        ("v2", {"target": 1.2 + 0.5, "cost": -0.005 * 8.341}),
        ("v3", {"target": 1.7, "general": 0.4, "cost": -0.003 * 8.341}),
        (
            "v4",  # tier 3 has the quality 0.5; one suffix and no prefix is a gap of 1
            {
                "target": 1.7 + 2 * (0.25 / 2 + 0.25 * 0.5 / 3),
                "general": 0.4 + (0.8 + 0.5 + 1.2) + 0.4 + 0.5 - 0.1 - 0.008,
                "cost": -0.003 * 8.341,
            },
        ),
    ],
)
@pytest.mark.parametrize("layout", ["classic", "default"])
def test_an_essence_on_a_bare_magic_ring(reward, expected, layout):
    channels = last_rewards(classic_bench(reward=reward, layout=layout), TRANSMUTE, ANNUL, FIRE)
    assert channels.pop("bill", -8.341) == -8.341
    assert {name: value for name, value in channels.items() if value} == pytest.approx(expected)


def bench_with_only(**constants):
    """Return a bench whose reward has only the terms of these constants."""
    return classic_bench(reward="cost", prices="zero", goal=UNREACHED, ends_when_blocked=False, **constants)


@pytest.mark.parametrize(
    ("constants", "actions", "total"),
    [
        ({"stop_penalty": 1}, ["Stop"], -1),
        (
            {"omen_use_bonus": 0.5, "timely_omen_bonus": 0.35},
            [*MAKE_RARE, SINISTRAL, "Omen of Greater Exaltation", EXALT],
            1.7,
        ),
        ({"timely_omen_bonus": 1, "timely_steps": 2}, [SINISTRAL, *MAKE_RARE, EXALT], 0),
        ({"unused_omen_penalty": 0.5}, [*MAKE_RARE, SINISTRAL, EXALT, DEXTRAL, "Stop"], -0.25),
        ({"unused_omen_penalty": 0.5, "max_steps": 2}, [DEXTRAL, TRANSMUTE], -0.5),
        ({"deterministic_bonus": 1}, [*MAKE_RARE, SINISTRAL, EXALT], 1),
        ({"deterministic_bonus": 1}, [*MAKE_RARE, SINISTRAL, EXALT, SINISTRAL, EXALT], 0),
        ({"repeat_penalty": 0.04}, [DEXTRAL, *OMENS[2:5]], -0.08),
        ({"chaos_spam_penalty": 0.05, "chaos_penalty": 0.02}, [*MAKE_RARE, *["Chaos Orb"] * 8], -0.17),
        ({"congestion_penalty": 0.2, "congestion_grace": 1}, [TRANSMUTE, *OMENS[1:4]], -0.2 * 1.04),
        ({"modifier_gain_bonus": 0.4}, ["Orb of Alchemy"], 1.6),
        ({"modifier_loss_penalty": 0.25, "resistance_loss_penalty": 0.35}, [*MAKE_RARE, ANNUL], -0.6),
        ({"early_essence_bonus": 1, "early_steps": 2}, MAKE_RARE, 0),
        ({"churn_penalty": 0.15, "churn_limit": 1}, [TRANSMUTE], -0.15),
        ({"blocked_penalty": 4}, [*MAKE_RARE, DEXTRAL, "Omen of Greater Exaltation", EXALT], -4),
    ],
    ids=str,
)
@pytest.mark.slow
def test_each_constant_pays_for_its_event(constants, actions, total):
    assert sum(last_rewards(bench_with_only(**constants), *actions).values()) == pytest.approx(total)


def test_prices_ramp_and_success_pays():
    bench = classic_bench(reward="v4", goal=UNREACHED)
    assert last_rewards(bench, TRANSMUTE, *[ANNUL, AUGMENT] * 5, ANNUL)["cost"] == pytest.approx(-0.005 * 154.8 * 1.06)
    assert bench.envs.states.spent[0] == pytest.approx(0.1816 + 6 * 154.8 + 5 * 0.3451)
    bench = classic_bench(reward="v1", goal="FireResistance t3", prices="zero")
    channels = last_rewards(bench, *MAKE_RARE)
    assert (channels["general"], channels["success"], bench.envs.outcomes[0]) == (20, 1, kit.SUCCESS)
    bench = classic_bench(goal=UNREACHED)
    last_rewards(bench, *MAKE_RARE, DEXTRAL, "Omen of Greater Exaltation", EXALT)
    assert bench.envs.outcomes[0] == kit.FAILURE


@pytest.mark.parametrize(("prices", "earned"), [("zero", 30), (None, -150)])
def test_augmenting_and_annulling_earns_what_the_original_program_paid(prices, earned):
    bench = classic_bench(500, prices=prices)
    for name in [TRANSMUTE, *[AUGMENT, ANNUL] * 99, AUGMENT]:
        bench.use(name)
    totals = bench.envs.take_totals()
    assert (totals.episodes, totals.successes) == (500, 0)
    assert sum(totals.channels.values()) / 500 == pytest.approx(earned, rel=0.25)


def test_the_observation_shows_the_ring():
    bench = classic_bench()
    last_rewards(bench, *MAKE_RARE, DEXTRAL)
    view = {block.name: bench.envs.observations[0, columns] for block, columns in bench.envs.game.observation_layout}
    assert view["ring"] == pytest.approx([0, 0, 1, 0, 1, 1 / 3, 1, 0, 0, 0.82, 0, 1 / 11])
    assert view["groups"].reshape(14, 4)[6] == pytest.approx([1, 0.8, 33 / 43, 1])
    assert np.count_nonzero(view["groups"]) == 4
    assert view["totals"] == pytest.approx([1 / 6, 0, 0.5 / 6, 0, 1 / 3, 0, 0.5])
    assert view["tags"].tolist() == [0] * 8 + [0, 1, 1, 1, 0, 0, 0, 0]
    assert view["goal"] == pytest.approx([0, 0.5, 0, 0.8, 0, 1 / 3, 0, 0])


@pytest.mark.slow
def test_it_is_judged_by_spend_over_successes():
    result = playmill.evaluate("poe2@scripted", game_settings={"layout": "classic"}, episodes=200_000)
    ratio = result.metrics["cost_per_success"]
    assert ratio.mean == pytest.approx(result.metrics["cost"].mean / result.success.mean)
    with_bases = ratio.mean + 5 * (1 / result.success.mean - 1)
    assert with_bases == pytest.approx(
        playmill.evaluate("poe2@scripted", episodes=50_000).metrics["cost"].mean, rel=0.03
    )
    assert result.episode_return.mean == result.success.mean


def test_bad_settings_are_refused():
    for settings, message in [({"stages": True}, "Stages need"), ({"chaos_allowed": -1}, "chaos-allowed")]:
        with pytest.raises(InputError, match=message):
            build("poe2", layout="classic", **settings)


def test_the_manual_lists_every_constant_with_its_value():
    page = (Path(__file__).parents[3] / "docs" / "rewards.md").read_text(encoding="utf-8")
    values = resolve_constants(RewardConstants(), "v4")
    for field in dataclasses.fields(RewardConstants):
        value = values[field.name]
        shown = " ".join(f"{each:g}" for each in (value if isinstance(value, tuple) else [value]))
        assert re.search(rf"`{field.name.replace('_', '-')}` {re.escape(shown)}(?![.\d]\d)", page), field.name
