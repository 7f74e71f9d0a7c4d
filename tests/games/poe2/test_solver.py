"""The solver against outside figures, against enumeration, and against the compiled game."""

import dataclasses
import re

import numpy as np
import pytest
from hypothesis import given, settings

import playmill
from playmill import InputError
from playmill.envs.compiled import CompiledVecEnv
from playmill.games.poe2 import advise, solve
from playmill.games.poe2.crafting.catalog import RARITY_NAMES, SIDE_NAMES, built_in
from playmill.games.poe2.crafting.goal import holds, load_goal
from playmill.games.poe2.crafting.outcomes import Workbench
from playmill.games.poe2.crafting.uses import NEW_BASE, START_OVER
from playmill.games.poe2.env.tables import ordered_modifiers
from playmill.games.poe2.solver import solution as plans
from playmill.games.poe2.solver.markov_chain import NO_MOVE, Chain
from playmill.games.poe2.solver.problem import held_on, pose
from playmill.games.poe2.solver.solution import FRESH, Plan
from playmill.games.poe2.task import TaskSettings, load_task
from playmill.utils.seeding import Purpose, derive_seeds
from support import build
from support.rings import item, rings, write_prices

MIND = "Perfect Essence of the Mind"


def test_the_oracles_optima_are_matched(oracle):
    cases = [oracle["optimum"], oracle["optimum_one_ring"], *oracle["other_base_prices"]]
    for case, level in [*((case, 82) for case in cases), (oracle["item_level_80"], 80)]:
        found = solve(oracle["goal"], base_price=case["new_base_price"], item_level=level)
        assert found.expected_cost == pytest.approx(case["expected_cost"], rel=1e-5)
        assert (found.first_action, found.states) == (case["first_action"], oracle["lumped_states"])
        assert sum(found.uses.values()) == pytest.approx(case["expected_steps"], rel=1e-3)
        if sampled := case.get("sampled_cost"):
            assert found.cost[1:] == pytest.approx((sampled["median"], sampled["p90"]), rel=0.05)
        assert found.expected_cost <= found.recipe_cost < 1.02 * found.expected_cost


@pytest.mark.parametrize("name", ["optimum", "optimum_one_ring"])
def test_the_oracles_advice_is_matched(oracle, name):
    price = oracle[name]["new_base_price"]
    for case in oracle[name]["advice"]:
        ranked = advise(case["item"], oracle["goal"], base_price=price).ranked
        for ours, theirs in zip(ranked, case["ranked"], strict=False):
            assert (list(ours.use), ours.expected_cost) == (
                theirs["use"],
                pytest.approx(theirs["expected_cost"], abs=1e-3),
            )
    wider = Plan(pose(load_task(TaskSettings(base_price=price)), [MIND])).sure_cost()
    assert wider == pytest.approx(oracle[name]["with_perfect_essence_of_the_mind"]["expected_cost"], rel=1e-5)


def test_the_oracles_chaos_spam_is_priced_alike(oracle):
    model = Plan(pose(load_task(TaskSettings()))).model
    numbers = {move.use.label: number for number, move in reversed(list(enumerate(model.moves)))}
    count = model.count(lambda held: True)
    for case, filled in zip(oracle["chaos_spam"], (4, 6), strict=True):
        strategy = np.where(count < filled, numbers["Exalted Orb"], numbers["Chaos Orb"])
        strategy[(model.missing == 0) | (count < 4)] = NO_MOVE
        strategy[FRESH] = numbers["Orb of Alchemy"]
        charges = np.append(model.prices, 0)[strategy]
        assert Chain(model, strategy).totals(charges, charges, 1e-6)[FRESH] == pytest.approx(
            case["expected_cost"], rel=1e-5
        )


SMALL = load_task(TaskSettings(goal="life t3, mana t6, resistance t4", item_level=58, base_price=500))
SMALL = dataclasses.replace(SMALL, prices={**SMALL.prices, "Omen of Greater Annulment": 2.0})


@settings(max_examples=12)
@given(rings(levels=[58], marks=["fractured", "crafted", "desecrated"]))
def test_each_move_costs_its_price_and_the_mean_over_its_enumerated_outcomes(ring):
    """With the best move as cheap as the ring's own cost, that is Bellman's equation, on rings that are not lumped."""
    if holds(SMALL.goal, tuple(ring.modifiers)):
        return
    usual = pose(SMALL, ["Essence of the Abyss"])
    sides = Plan(usual).model.layers[ring.rarity].sides
    odd = tuple(each for each in held_on(ring) if sides[each.modifier.side].number_of(each) < 0)
    plan = Plan(dataclasses.replace(usual, oddities=odd, lowest_rarity=ring.rarity, fresh_cost=900.0) if odd else usual)
    workbench = Workbench(SMALL.catalog, SMALL.goal)

    def cost(ring):
        return plan.costs[plan.model.locate(ring.rarity, held_on(ring))]

    def enumerated(use):
        if use.effect == START_OVER and odd:
            return 900.0
        return sum(chance * cost(after) for after, chance in workbench.outcomes(ring, use).items())

    options = {option.use: option for option in plan.options(plan.model.locate(ring.rarity, held_on(ring)))}
    allowed = [use for use in usual.uses if workbench.refusal(ring, use) is None]
    assert options.keys() == {use.names for use in allowed}
    assert min(option.expected_cost for option in options.values()) == pytest.approx(cost(ring), rel=1e-4)
    for use in (use for use in allowed if use.adds < 4):  # Alchemy has too many outcomes to list here
        assert options[use.names].expected_cost == pytest.approx(use.price(SMALL.prices) + enumerated(use))
        assert options[use.names].finishes == pytest.approx(workbench.probability(ring, use))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"goal": "life t3, IncreasedAttackSpeed", "base_price": None},
        {"goal": "3 resistances t5, resistance t2", "base": "Gloam Ring", "item_level": 75},
        {"goal": "life t4, resistance t4", "layout": "classic"},
    ],
    ids=str,
)
def test_the_optimal_player_pays_the_optimum_in_the_compiled_game(changes):
    result = playmill.evaluate("poe2@optimal", game_settings=changes, episodes=30_000)
    ratio = result.optimum.ratio
    assert abs(ratio.mean - 1) < ratio.high - ratio.low < 0.15
    assert (result.mode, result.capped) == ("optimal", 0)


def bills_of(play, episodes=4000):
    envs = CompiledVecEnv(build("poe2"), episodes)
    results, capped = envs.play_episodes(derive_seeds(3, Purpose.EVALUATION, episodes), lambda _: play(envs), 5000)
    assert not capped.any()
    return results.metrics["cost"]


def test_the_quantiles_are_those_of_real_play():
    bills = bills_of(lambda envs: envs.scripted_actions(envs.game.solve().play), 40_000)
    assert solve().cost[1:] == pytest.approx(np.quantile(bills, [0.5, 0.9]), rel=0.04)


def test_a_player_who_reads_the_recipe_pays_what_it_says():
    catalog, strategy = built_in(), solve()
    modifiers, labels = ordered_modifiers(catalog), build("poe2").action["use"].options

    def has(words, states):
        present = np.arange(states.modifiers.shape[1]) < states.count[:, None]
        lacks, count, what, worse = re.fullmatch(
            r"(no |fewer than )?(a |\d )?(.+?)(?: worse than t(\d+))?", words
        ).groups()
        if what.startswith("free"):
            slots = np.array([0, 1, 3])[states.rarity]
            found = slots - states.held[:, SIDE_NAMES.index(what[5:11])]
        else:
            (clause,) = load_goal(what, catalog)
            counts = [clause.accepts(each) and each.tier > int(worse or 0) for each in modifiers]
            found = (np.array(counts)[states.modifiers] & present).sum(axis=1)
        return (found >= int((count or "a").replace("a", "1"))) != bool(lacks)

    def follow(envs):
        envs.sample_actions()
        states, decided = envs.states, np.zeros(envs.num_envs, np.bool_)
        for rarity, conditions, use in strategy.recipe:
            fits = (states.rarity == RARITY_NAMES.index(rarity)) & envs.masks[: envs.num_envs, labels.index(use)]
            fits &= np.all([~decided, *(has(words, states) for words in conditions)], axis=0)
            envs.actions[: envs.num_envs, 0][fits], decided = labels.index(use), decided | fits
        assert decided.all()

    bills = bills_of(follow)
    assert abs(bills.mean() - strategy.recipe_cost) < 4 * bills.std() / len(bills) ** 0.5
    assert len(strategy.recipe) < 20


def test_a_one_step_goal_has_its_closed_form(tmp_path):
    prices = write_prices(tmp_path / "few.csv", {"Orb of Transmutation": 2, NEW_BASE: 3})
    tries = 161_600 / 8000
    found = solve("life", prices=prices)
    assert found.expected_cost == pytest.approx(2 * tries + 3 * (tries - 1))
    assert found.uses == pytest.approx({"Orb of Transmutation": tries, NEW_BASE: tries - 1})
    assert found.cost.median == 2 * 14 + 3 * 13


def test_free_items_cost_nothing_and_still_finish():
    found = solve("life t1, resistance t1", prices="zero")
    assert (found.cost, found.recipe_cost) == ((0, 0, 0), 0)
    assert 1 < sum(found.uses.values()) < 100


def test_a_solution_is_kept_for_its_own_problem_and_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYMILL_CACHE_DIR", str(tmp_path))
    first = solve("life t3", item_level=40)
    assert solve("life t3", item_level=41, base_price=0.1).expected_cost < first.expected_cost
    with monkeypatch.context() as patch:
        patch.setattr(plans, "solve", lambda _: pytest.fail("solved again"))
        assert solve("Life T3", item_level=40) == first
        assert advise(item("magic", "Strength 8", item_level=40), "life t3").ranked
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-9] + b"damaged!!")
    assert solve("life t3", item_level=40) == first


def test_a_goal_past_the_limit_is_refused_and_evaluation_goes_on(caplog):
    goal = ", ".join(
        [
            "life t3, life t1, mana t3, mana t1, resistance t3, resistance t1, attribute t2, attribute t5",
            "FireDamage/ColdDamage/PhysicalDamage/IncreasedAccuracy t4",
            "FireDamagePercentage/LifeLeech/IncreasedCastSpeed/ManaRegeneration t3",
        ]
    )
    with pytest.raises(InputError, match=r"too large.*limit is 1,000,000"):
        solve(goal)
    assert playmill.evaluate("poe2@random", game_settings={"goal": goal}, episodes=2, max_steps=5).optimum is None
    assert "no optimum" in caplog.text


def test_bad_requests_are_refused():
    with pytest.raises(InputError, match="Did you mean 'Swift Alloy'"):
        solve(also=["Swift Aloy"])
    with pytest.raises(InputError, match="unreachable"):
        solve("4 resistances")
    with pytest.raises(InputError, match="no solver"):
        playmill.evaluate("cartpole@optimal")
