"""Each crafting rule, by exact enumeration and in the compiled game. Figures come from the shipped weights."""

import functools

import numpy as np
import pytest
from scipy import stats

import playmill
from playmill import InputError, kit
from playmill.games.poe2 import odds
from playmill.games.poe2.crafting.goal import item_amounts, meets_goal, start_amounts
from playmill.games.poe2.crafting.modifier import PREFIX, SIDES
from playmill.games.poe2.crafting.outcomes import OutcomeEnumerator
from playmill.games.poe2.crafting.uses import ORB, find_use
from support.rings import (
    CATALOG,
    NEW_BASE,
    USES,
    CraftingBench,
    goal_of,
    item,
    known_item,
    price_everything,
    write_prices,
)

# The total weights at item level 82.
PREFIX_WEIGHT = 69_500
SUFFIX_WEIGHT = 92_100
ANY_PREFIX = "/".join(sorted({modifier.group for modifier in CATALOG.modifiers if modifier.side == PREFIX}))
ANY = "/".join(sorted({modifier.group for modifier in CATALOG.modifiers}))
NEVER = "LightRadiusAndManaRegeneration t1, ColdDamage t1, AllAttributes t1, ManaLeech t1"  # keeps episodes going

NORMAL = item("normal")
THREE = item("rare", "IncreasedLife 2", "ColdResistance 3", "Strength 6")
FULL_PREFIXES = ("IncreasedLife 1", "IncreasedMana 9", "FireDamage 4")
FIVE = item("rare", *FULL_PREFIXES, "ColdResistance 2", "Dexterity 8")
FRACTURED = item("rare", "IncreasedLife 1 fractured", *FULL_PREFIXES[1:], "ColdResistance 2")
EXALT = "Exalted Orb"
CHAOS = "Chaos Orb"
ANNUL = "Orb of Annulment"

# Each rule: a ring, a use, a goal, and the probability that the ring then meets the goal.
RULES = {
    "one draw over both sides": (
        NORMAL,
        "Orb of Transmutation",
        ANY_PREFIX,
        PREFIX_WEIGHT / (PREFIX_WEIGHT + SUFFIX_WEIGHT),
    ),
    "a group keeps its best tier": (NORMAL, "Perfect Orb of Transmutation", "life t1", 1000 / 27_350),
    "a group keeps only that": (NORMAL, "Perfect Orb of Transmutation", "life", 1000 / 27_350),
    "item level bars a tier": (item("normal", item_level=81), "Orb of Transmutation", "FireResistance t1", 0),
    "magic has one a side": (item("magic", "Strength 1"), "Orb of Augmentation", "life", 8000 / PREFIX_WEIGHT),
    "regal opens the slots": (item("magic", "Strength 1"), "Regal Orb", "Dexterity", 8000 / (161_600 - 8000)),
    "a poor tier blocks": (item("rare", "IncreasedLife 8"), EXALT, "life t7", 0),
    "alchemy adds four": (item("magic", "Strength 1"), "Orb of Alchemy", f"4 {ANY}", 1),
    "alchemy adds only four": (item("magic", "Strength 1"), "Orb of Alchemy", f"5 {ANY}", 0),
    "sinistral is prefix": (THREE, f"{EXALT} + Omen of Sinistral Exaltation", "mana", 12_000 / (PREFIX_WEIGHT - 8000)),
    "dextral is suffix": (THREE, f"{EXALT} + Omen of Dextral Exaltation", "Dexterity", 8000 / (SUFFIX_WEIGHT - 16_000)),
    "greater adds two": (THREE, f"{EXALT} + Omen of Greater Exaltation", f"5 {ANY}", 1),
    "homogenising": (
        item("rare", "Strength 1"),
        f"{EXALT} + Omen of Homogenising Exaltation",
        "Dexterity",
        8000 / 17_600,
    ),
    "annulment ignores sides": (FIVE, ANNUL, "life", 4 / 5),
    "sided annulment": (FIVE, f"{ANNUL} + Omen of Dextral Annulment", "ColdResistance", 1 / 2),
    "greater annulment": (FIVE, f"{ANNUL} + Omen of Greater Annulment", "life", 3 / 5),
    "fractures stay": (FRACTURED, ANNUL, "life", 1),
    "a fracture is not picked": (FRACTURED, ANNUL, "mana", 2 / 3),
    "chaos may bring one back": (item("rare", "IncreasedLife 1"), CHAOS, "life t1", 1000 / 161_600),
    "erasure limits removal only": (
        item("rare", "IncreasedLife 1", "Strength 1"),
        f"{CHAOS} + Omen of Dextral Erasure",
        "mana",
        12_000 / 153_600,
    ),
    "whittling goes by level": (
        item("rare", "LifeLeech 1", "FireResistance 4"),
        f"{CHAOS} + Omen of Whittling",
        "FireResistance t4",
        1,
    ),
    "an essence gives one tier": (item("magic", "Strength 1"), "Essence of the Body", "life t3, Strength t1", 1),
    "an essence adds only one": (item("magic", "Strength 1"), "Essence of the Body", f"3 {ANY}", 0),
    "the infinite gives one of three": (item("magic", "IncreasedLife 1"), "Essence of the Infinite", "Strength", 1 / 3),
    "a full side makes the room": (FIVE, "Perfect Essence of the Mind", "life", 2 / 3),
    "else any modifier goes": (FIVE, "Swift Alloy", "life", 4 / 5),
    "crystallisation": (THREE, "Essence of Hysteria + Omen of Sinistral Crystallisation", "life", 0),
    "the abyss takes either side": (FIVE, "Essence of the Abyss", "life", (2 / 3 + 4 / 5) / 2),
    "vaal rerolls a quarter of the time": (item("rare", "IncreasedLife 1"), "Vaal Orb", "life t1", 0.75 + 0.25 / 161.6),
    "a new base is blank": (FIVE, NEW_BASE, ANY, 0),
    "bases change the slots": (
        item("rare", *FULL_PREFIXES, "Strength 1", base="Penumbra Ring"),
        EXALT,
        f"4 {ANY_PREFIX}",
        1,
    ),
}


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    return price_everything(tmp_path_factory.mktemp("prices"))


def assert_sampled(json_item, use, goal, probability, prices, count=40_000):
    """Check the share of the compiled game's rings that meet `goal` after `use`. The game's own goal is never met."""
    bench = CraftingBench(
        count,
        layout="basic" if use == ["Vaal Orb"] else "default",
        prices=prices,
        goal="IncreasedAttackSpeed, ColdDamage t1, FireDamage t1",
        item_level=json_item["item_level"],
        base=json_item.get("base", "Ring"),
    )
    bench.set_items(json_item)
    bench.use(use)
    assert (bench.envs.outcomes == kit.ONGOING).all()
    hits = bench.num_meeting(goal_of(goal))
    assert stats.binomtest(hits, count, probability).pvalue > 1e-4, (use, hits / count, probability)


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_holds_exactly(rule):
    json_item, use, goal, probability = RULES[rule]
    assert odds(json_item, use, goal).probability == pytest.approx(probability, abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
def test_a_rule_holds_when_sampled(rule, prices):
    json_item, use, goal, probability = RULES[rule]
    assert_sampled(json_item, [use], goal, probability, prices)


@pytest.mark.parametrize(
    ("json_item", "use", "reason"),
    [
        (THREE, "Orb of Transmutation", "needs a Normal item"),
        (THREE, "Essence of the Body", "needs a Magic item"),
        (item("normal", item_level=69), "Perfect Orb of Transmutation", "item level 70"),
        (item("magic", item_level=59), "Greater Essence of Thawing", "item level 60"),
        (item("magic", "Strength 1", "IncreasedLife 1"), "Orb of Augmentation", "too few free slots"),
        (FIVE, f"{EXALT} + Omen of Sinistral Exaltation", "free slots for prefixes"),
        (FIVE, f"{EXALT} + Omen of Greater Exaltation", "too few free slots"),
        (item("rare"), CHAOS, "too few modifiers that can be removed"),
        (item("rare", "Strength 1 fractured"), ANNUL, "can be removed"),
        (item("rare"), f"{EXALT} + Omen of Homogenising Exaltation", "share a tag"),
        (item("magic", "Dexterity 1"), "Essence of the Infinite", "already has .* to Dexterity"),
        (item("magic", "Strength 1", base="Penumbra Ring"), "Essence of Ruin", "no room"),
        (item("rare", "IncreasedLife 3 crafted"), "Swift Alloy", "already has a crafted"),
        (FIVE, "Perfect Essence of the Mind + Omen of Dextral Crystallisation", "no room"),
        (THREE, "Fracturing Orb", "at least 4"),
        (FRACTURED, "Fracturing Orb", "none of them fractured"),
        (item("rare", "Strength 1", corrupted=True), EXALT, "corrupted"),
        (THREE, f"{EXALT} + Omen of Sinistral Exaltation + Omen of Dextral Exaltation", "not one use"),
        (THREE, "Swift Alloy + Omen of Dextral Crystallisation", "not one use"),
        (THREE, "Exalted Orbb", "Did you mean 'Exalted Orb'"),
    ],
)
def test_a_use_that_cannot_be_carried_out_is_refused(json_item, use, reason):
    with pytest.raises(InputError, match=reason):
        odds(json_item, use)


def test_desecrated_modifiers_block_their_groups_and_are_never_fractured():
    assert odds(item("rare", "Strength|Dexterity -"), EXALT, "Strength").probability == 0
    ring = known_item(item("rare", *FULL_PREFIXES, "ColdAndChaosDamageResistance -"))
    outcomes = OutcomeEnumerator(CATALOG, goal=()).outcomes(ring, find_use(["Fracturing Orb"], USES))
    assert sorted(outcome.fractured.group for outcome in outcomes) == ["FireDamage", "IncreasedLife", "IncreasedMana"]


def test_fracturing_and_corruption_leave_their_marks():
    bench = CraftingBench(20_000, goal=NEVER, layout="basic")
    bench.set_items(FIVE)
    bench.use(["Fracturing Orb"])
    fractured = bench.envs.states.fractured.copy()
    assert stats.chisquare(np.unique(fractured, return_counts=True)[1], [4000] * 5).pvalue > 1e-3
    bench.use(["Vaal Orb"])
    states = bench.envs.states
    assert (states.groups & fractured).all()
    assert stats.binomtest(np.count_nonzero(states.enchantment), 20_000, 0.25).pvalue > 1e-3
    bench.envs.sample_actions()
    assert [bench.options[action] for action in np.flatnonzero(bench.envs.masks.any(axis=0))] == [NEW_BASE]


@pytest.mark.parametrize(
    ("base", "item_level", "goal", "layout"),
    [
        ("Ring", 82, "life t4, 2 attributes t4", "basic"),
        ("Tenebrous Ring", 45, "life t4, 2 attributes t4", "default"),
        ("Dusk Ring", 70, "+90 life, 50 total res, an open prefix", "default"),
        ("Absent Amulet", 82, "+3 spell skills, 20% chaos res", "default"),
        ("Dueling Wand", 82, "+4 fire spells, 140% spell damage", "default"),
        ("Sinister Quarterstaff", 64, "200% phys, flat phys t3", "default"),
    ],
)
@pytest.mark.slow
def test_in_random_play_masks_and_moves_are_those_of_the_enumerator(base, item_level, goal, layout, tmp_path):
    prices = price_everything(tmp_path, base)
    bench = CraftingBench(48, prices=prices, base=base, item_level=item_level, goal=goal, layout=layout)
    task = bench.task
    enumerator = OutcomeEnumerator(task.catalog, task.goal)
    uses = [use for use in task.uses if use.label in bench.options]
    envs = bench.envs

    @functools.cache
    def expected_mask(known):
        mask = [enumerator.refusal_reason(known, use) is None for use in uses]
        mask[-1] = known.rarity > 0 or known.corrupted  # an untouched base is not swapped for another
        return mask

    was_legal = np.zeros(len(bench.options), bool)
    for _ in range(60):
        envs.sample_actions()
        was_legal |= envs.masks.any(axis=0)
        for index in range(envs.num_envs):
            known = bench.item(index)
            state = envs.states[index]
            starts = start_amounts(task.goal, task.base, known.rarity)
            assert item_amounts(task.goal, known) == tuple(state.found[: len(task.goal)] + starts)
            assert not meets_goal(task.goal, known)
            assert known.summary.affix_counts == tuple(state.held)
            assert all(np.less_equal(known.summary.affix_counts, known.base.slots(known.rarity)))
            assert len({each.element for each in known.modifiers} - {"", "physical"}) <= 1
            expected = [False] * len(uses) if state.num_offers else expected_mask(known._replace(rolls=frozenset()))
            assert envs.masks[index, : len(uses)].tolist() == expected
        envs.step()
    if layout == "basic":
        assert was_legal.all()


def test_the_reward_is_minus_the_summed_prices_and_unpriced_items_are_unavailable(tmp_path):
    listed = {
        "Orb of Alchemy": 0.5,
        EXALT: 1,
        "Omen of Dextral Exaltation": 9,
        "Omen of Greater Exaltation": 0,
        NEW_BASE: 5,
    }
    bench = CraftingBench(1, prices=write_prices(tmp_path / "prices.csv", listed), goal=NEVER)
    bench.set_items(item("rare", "Strength 1"))
    bench.use([EXALT, "Omen of Dextral Exaltation"])
    assert bench.envs.rewards[0] == -10
    legal_items = {name for action in np.flatnonzero(bench.envs.masks) for name in bench.options[action].split(" + ")}
    assert legal_items == set(listed) - {"Orb of Alchemy"}


def test_with_one_ring_an_episode_cannot_be_ended_without_the_goal():
    bench = CraftingBench(256, base_price=None, goal="life", layout="basic")
    for _ in range(100):
        bench.envs.sample_actions()
        assert not bench.envs.masks[:, [name in ("Vaal Orb", NEW_BASE) for name in bench.options]].any()
        bench.envs.step()
    totals = bench.envs.take_totals()
    assert totals.successes == totals.episodes > 0


def test_the_only_item_is_fractured_only_if_that_cannot_rule_the_goal_out():
    bench = CraftingBench(1, base_price=None, goal="life, mana, 3 resistances")
    wanted = ("IncreasedLife 1", "IncreasedMana 1", "FireResistance 1", "ColdResistance 1")
    for more, is_legal in [((), True), (("Strength 1 desecrated",), True), (("Strength 1",), False)]:
        bench.set_items(item("rare", *wanted, *more))
        bench.envs.sample_actions()
        assert bench.envs.masks[0, bench.options.index("Fracturing Orb")] == is_legal


def test_a_ring_with_no_move_left_is_a_failure(tmp_path):
    prices = write_prices(tmp_path / "prices.csv", {"Orb of Transmutation": 1, "Orb of Alchemy": 1, ANNUL: 1})
    result = playmill.evaluate("poe2@random", game_settings={"prices": prices, "goal": "life"})
    assert result.capped == 0
    assert 0 < result.success.mean < 1


def test_the_observation_shows_the_ring():
    bench = CraftingBench(1, layout="basic")
    bench.set_items(item("rare", "IncreasedLife 5", "IncreasedMana 1", "FireDamage 1", "ColdResistance 3"))
    bench.use(["Fracturing Orb"])
    row = bench.envs.observations[0]
    seen = {block.name: np.flatnonzero(row[part]).tolist() for block, part in bench.envs.game.observation_layout}
    assert seen.pop("marks") in ([2], [2, 3])
    assert seen == {"rarity": [2], "prefixes": [3], "suffixes": [1], "wanted": [0, 7], "progress": [0, 3]}


def test_the_default_observation_shows_totals_and_the_special_modifiers():
    bench = CraftingBench(1, goal="life t3, 80 total res")
    mods = ("IncreasedLife 1 fractured", "IncreasedMana 9 crafted", "ColdResistance 3 35 desecrated", "Strength 1")
    bench.set_items(item("rare", *mods))
    bench.envs.set_states(bench.envs.states.copy())
    seen = {block.name: bench.envs.observations[0, part] for block, part in bench.envs.game.observation_layout}
    assert seen["totals"].tolist() == [1, 1, 1, 0.5, 0, 0, 0, 0]
    # Junk, good, barring, fractured, and then pairs for junk and good: crafted, desecrated, lowest, lowest of all.
    assert seen["sides"].reshape(2, -1).tolist() == [
        [1, 1, 0, 1, 1, 0, 0, 0, 1, 0, 1, 0],
        [1, 1, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0],
    ]


def test_the_built_in_catalog_is_complete():
    weights = [sum(modifier.weight for modifier in CATALOG.modifiers if modifier.side == side) for side in SIDES]
    assert weights == [PREFIX_WEIGHT, SUFFIX_WEIGHT]
    assert len(CATALOG.essences) == 30
    assert len(CATALOG.bases) == 27
    assert sum(len(use.names) == 1 and use.effect == ORB for use in USES) == 17


@pytest.mark.slow
def test_the_oracles_odds_are_matched_exactly_and_when_sampled(oracle, prices):
    for case in oracle["single_step"]:
        assert odds(case["item"], case["use"], case["result_has"]).probability == pytest.approx(
            case["probability"], abs=1e-9
        )
        assert_sampled(case["item"], case["use"], case["result_has"], case["probability"], prices, 200_000)
    assert odds(NORMAL, "Orb of Alchemy").probability == pytest.approx(oracle["alchemy"]["meets_goal"], abs=1e-9)
    assert goal_of(oracle["goal"]) == goal_of("life-and-two-resistances")


@pytest.mark.slow
def test_the_scripted_agent_is_the_oracles_recipe(oracle):
    result = playmill.evaluate("poe2@scripted", episodes=400_000)
    for estimate, key in ((result.metrics["cost"], "expected_cost"), (result.length, "expected_steps")):
        assert estimate.mean == pytest.approx(oracle["hand_recipe"][key], abs=estimate.high - estimate.low)


@pytest.mark.slow
def test_the_preset_comes_close_to_the_scripted_agent(tmp_path):
    result = playmill.train(
        "poe2", out=tmp_path, total_timesteps=6_000_000, threads=1, final_episodes=50_000, quiet=True
    )
    assert (result.evaluation.capped, result.evaluation.success.mean) == (0, 1)
    assert result.evaluation.metrics["cost"].mean == pytest.approx(-result.evaluation.episode_return.mean)
    assert result.evaluation.metrics["cost"].mean < 1.03 * result.evaluation.scripted.metrics["cost"].mean
