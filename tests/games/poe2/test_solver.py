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
from playmill.games.poe2.advisor.solver_ranker import SolverRanker
from playmill.games.poe2.crafting.catalog import RARITY_NAMES
from playmill.games.poe2.crafting.goal import meets_goal
from playmill.games.poe2.crafting.modifier import SIDE_NAMES
from playmill.games.poe2.crafting.outcomes import OutcomeEnumerator
from playmill.games.poe2.crafting.uses import find_use
from playmill.games.poe2.env.tables import ordered_modifiers
from playmill.games.poe2.solver import solution as solution_module
from playmill.games.poe2.solver.lookahead import Lookahead
from playmill.games.poe2.solver.markov_chain import MarkovChain
from playmill.games.poe2.solver.mdp import NEW_BASE_STATE, NO_ACTION, CraftingMdp, costs_by_state
from playmill.games.poe2.solver.planning import make_plan, usual_problem
from playmill.games.poe2.solver.problem import Resolution
from playmill.games.poe2.solver.solution import Solution
from playmill.games.poe2.task import TaskSettings, load_task
from playmill.utils.seeding import Purpose, derive_seeds
from support import build
from support.rings import CATALOG, NEW_BASE, count_modifiers, goal_of, item, items, write_prices

# The oracle's figures are for the usual orbs, omens and essences.
METHODS = ("desecration", "fracturing", "whittling", "perfect-essences")


@pytest.mark.slow
def test_the_optimal_costs_match_the_oracle(oracle):
    at_level_82 = [oracle["optimum"], oracle["optimum_one_ring"], *oracle["other_base_prices"]]
    cases = [(case, 82) for case in at_level_82] + [(oracle["item_level_80"], 80)]
    for case, item_level in cases:
        strategy = solve(oracle["goal"], base_price=case["new_base_price"], item_level=item_level, without=METHODS)
        assert strategy.expected_cost == pytest.approx(case["expected_cost"], rel=1e-5)
        assert strategy.first_action == case["first_action"]
        assert strategy.exact
        assert strategy.states <= oracle["lumped_states"]
        assert sum(strategy.uses.values()) == pytest.approx(case["expected_steps"], rel=1e-3)
        assert strategy.expected_cost <= strategy.recipe_cost < 1.02 * strategy.expected_cost
        if "sampled_cost" in case:
            assert strategy.cost.median == pytest.approx(case["sampled_cost"]["median"], rel=0.05)
            assert strategy.cost.p90 == pytest.approx(case["sampled_cost"]["p90"], rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["optimum", "optimum_one_ring"])
def test_the_advice_matches_the_oracle(oracle, name):
    base_price = oracle[name]["new_base_price"]
    for case in oracle[name]["advice"]:
        ranked = advise(case["item"], oracle["goal"], base_price=base_price, without=METHODS).ranked
        assert len(ranked) >= len(case["ranked"])
        for ours, expected in zip(ranked, case["ranked"], strict=False):
            assert list(ours.use) == expected["use"]
            assert ours.expected_cost == pytest.approx(expected["expected_cost"], abs=1e-3)

    problem = usual_problem(load_task(TaskSettings(base_price=base_price)), also=["Perfect Essence of the Mind"])
    expected_cost = oracle[name]["with_perfect_essence_of_the_mind"]["expected_cost"]
    assert Solution(problem).new_base_cost() == pytest.approx(expected_cost, rel=1e-5)


@pytest.mark.slow
def test_the_value_of_chaos_spam_matches_the_oracle(oracle):
    mdp = CraftingMdp(usual_problem(load_task(TaskSettings())))
    labels = [action.use.label for action in mdp.actions]
    num_modifiers = np.concatenate([space.used[:, :2].sum(axis=1) for space in mdp.spaces.values()])
    for case, num_filled in zip(oracle["chaos_spam"], (4, 6), strict=True):
        policy = np.where(num_modifiers < num_filled, labels.index("Exalted Orb"), labels.index("Chaos Orb"))
        policy[(mdp.num_missing == 0) | (num_modifiers < 4)] = NO_ACTION
        policy[NEW_BASE_STATE] = labels.index("Orb of Alchemy")
        step_costs = costs_by_state(mdp.action_costs, policy)
        values = MarkovChain(mdp, policy).expected_costs(step_costs, guess=step_costs, tolerance=1e-6)
        assert values[NEW_BASE_STATE] == pytest.approx(case["expected_cost"], rel=1e-5)


@pytest.fixture(scope="module")
def exact_ranker():
    settings = TaskSettings(goal="+70 life, mana t6, resistance t4", item_level=50, base_price=500, without=METHODS)
    task = load_task(settings)
    return SolverRanker(dataclasses.replace(task, prices={**task.prices, "Omen of Greater Annulment": 2.0}), also=[])


def assert_odds_are_the_enumerators(task, drawn, ranked):
    enumerator = OutcomeEnumerator(task.catalog, task.goal)
    for each in ranked:
        use = find_use(each.use, task.uses)
        assert enumerator.refusal_reason(drawn, use) is None
        if use.echoes:  # the solver may keep a good offer, where a reroll would be likelier to finish at once
            assert each.finishes <= enumerator.goal_probability(drawn, use) + 1e-9
        elif not use.clears:  # an Orb of Alchemy has too many outcomes to enumerate here
            assert each.finishes == pytest.approx(enumerator.goal_probability(drawn, use), abs=1e-9), each.use


@pytest.mark.slow
@settings(max_examples=12)
@given(drawn=items(item_levels=[50], marks=["fractured", "crafted", "desecrated"]))
def test_the_values_solve_the_bellman_equation_on_items_that_are_not_lumped(exact_ranker, drawn):
    task = exact_ranker._task
    if meets_goal(task.goal, drawn):
        return
    plan = exact_ranker._plan_for(drawn)
    assert plan.problem.is_exact
    solution = Solution(plan.problem)
    lookahead = Lookahead(solution, drawn)
    ranked = lookahead.rank_uses()
    assert ranked[0].expected_cost == pytest.approx(solution.values[lookahead.state], rel=1e-4)
    assert_odds_are_the_enumerators(task, drawn, ranked)
    enumerator = OutcomeEnumerator(task.catalog, task.goal)
    allowed = {use.names for use in plan.problem.uses if enumerator.refusal_reason(drawn, use) is None}
    assert allowed <= {each.use for each in ranked}


@pytest.fixture(scope="module")
def cheap_methods(tmp_path_factory):
    """A price list under which fracturing, Whittling and the removal by Perfect essences pay even for easy goals."""
    path = tmp_path_factory.mktemp("prices") / "cheap.csv"
    rows = ["Fracturing Orb,10", "Omen of Whittling,3", "Chaos Orb,5", "Omen of Light,20", "Omen of Abyssal Echoes,2"]
    path.write_text("\n".join(["item,exalted", *rows]))
    return str(path)


@pytest.fixture(scope="module")
def full_ranker(cheap_methods):
    task = load_task(TaskSettings(goal="spirit t3, 45 fire res", base="Amulet", prices=cheap_methods, base_price=100))
    return SolverRanker(task, also=["Essence of the Abyss"])


@pytest.mark.slow
@settings(max_examples=8)
@given(drawn=items(bases=["Amulet"], marks=["crafted", "desecrated"]))
def test_with_every_method_the_odds_of_one_step_are_exact(full_ranker, drawn):
    task = full_ranker._task
    if not meets_goal(task.goal, drawn):
        ranked = full_ranker.rank(drawn).uses
        assert len(ranked) > 3
        assert_odds_are_the_enumerators(task, drawn, ranked)


@pytest.mark.parametrize(
    "task_settings",
    [
        {"goal": "life t2, 2 resistances t3", "base_price": None},
        {"goal": "+3 spell skills, spirit t2", "base": "Amulet"},
        {"goal": "30 ms, 60 total ele res", "base": "Boots (INT)"},
    ],
    ids=str,
)
@pytest.mark.slow
def test_merging_similar_items_changes_the_cost_by_under_a_percent(task_settings):
    problem = usual_problem(load_task(TaskSettings(**task_settings)))
    merged = Solution(dataclasses.replace(problem, resolution=Resolution(3, 3, 1)))
    exact = Solution(
        dataclasses.replace(
            problem, resolution=Resolution(3, 3, None) if "total" in task_settings["goal"] else Resolution()
        )
    )
    assert len(merged.values) < len(exact.values) / 2
    assert merged.new_base_cost() == pytest.approx(exact.new_base_cost(), rel=0.01)


@pytest.mark.slow
def test_each_method_is_planned_with_where_it_pays_and_is_played_at_its_cost(cheap_methods):
    game_settings = {"goal": "life t1, fire res t1", "prices": cheap_methods, "base_price": 200}
    costs = {}
    for method in METHODS:
        without = [other for other in METHODS if other != method]
        assert make_plan(usual_problem(load_task(TaskSettings(**game_settings, without=without)))).problem.methods == {
            method
        }
        result = playmill.evaluate("poe2@optimal", game_settings={**game_settings, "without": without}, episodes=8000)
        ratio = result.optimum.ratio
        assert abs(ratio.mean - 1) < ratio.high - ratio.low < 0.06, method
        costs[method] = result.optimum.value
    assert max(costs.values()) < solve(**game_settings, without=METHODS).expected_cost


@pytest.mark.parametrize(
    "game_settings",
    [
        pytest.param({}, marks=pytest.mark.slow),
        pytest.param({"goal": "life t3, IncreasedAttackSpeed", "base_price": None}, marks=pytest.mark.slow),
        pytest.param(
            {"goal": "3 resistances t5, resistance t2", "base": "Gloam Ring", "item_level": 75}, marks=pytest.mark.slow
        ),
        pytest.param({"goal": "30 ms, 60 total res, an open prefix", "base": "Boots (INT)"}, marks=pytest.mark.slow),
        pytest.param({"goal": "+3 fire spells, 60% fire damage", "base": "Wand"}, marks=pytest.mark.slow),
        pytest.param({"goal": "life t4, FireAndChaosDamageResistance", "base_price": 50}, marks=pytest.mark.slow),
        {"goal": "life t4, resistance t4", "layout": "classic"},
    ],
    ids=str,
)
def test_the_optimal_agent_pays_the_optimum_in_the_compiled_game(game_settings):
    result = playmill.evaluate("poe2@optimal", game_settings=game_settings, episodes=30_000)
    ratio = result.optimum.ratio
    assert abs(ratio.mean - 1) < ratio.high - ratio.low < 0.15
    assert result.mode == "optimal"
    assert result.capped == 0


def episode_costs(choose_actions, num_episodes):
    """Play the default game, calling `choose_actions(envs)` before each step, and return each episode's cost."""
    envs = CompiledVecEnv(build("poe2"), num_episodes)
    seeds = derive_seeds(3, Purpose.EVALUATION, num_episodes)
    results, capped = envs.play_episodes(seeds, lambda _: choose_actions(envs), 5000)
    assert not capped.any()
    return results.metrics["cost"]


@pytest.mark.slow
def test_the_sampled_quantiles_are_those_of_the_compiled_game():
    costs = episode_costs(lambda envs: envs.scripted_actions(envs.game.solve().play), 40_000)
    summary = solve().cost
    assert (summary.median, summary.p90) == pytest.approx(np.quantile(costs, [0.5, 0.9]), rel=0.04)


def condition_holds(words, states):
    """Return for each ring whether it has `words`, such as "no free suffix" or "life worse than t3"."""
    pattern = r"(no |fewer than )?(a |\d )?(.+?)(?: worse than t(\d+))?"
    negation, count, what, worse_than = re.fullmatch(pattern, words).groups()
    if what.startswith("free"):
        side = SIDE_NAMES.index(what.removeprefix("free ").removesuffix("es"))
        found = np.array([0, 1, 3])[states.rarity] - states.held[:, side]
    else:
        (clause,) = goal_of(what)
        counts = [clause.amount(each, ()) and each.tier > int(worse_than or 0) for each in ordered_modifiers(CATALOG)]
        found = count_modifiers(states, counts)
    has_enough_data = found >= (1 if count in (None, "a ") else int(count))
    return ~has_enough_data if negation else has_enough_data


@pytest.mark.slow
def test_following_the_words_of_the_recipe_costs_what_it_says():
    strategy = solve()
    labels = build("poe2").action["use"].options

    def follow_recipe(envs):
        envs.sample_actions()  # computes the masks
        is_undecided = np.ones(envs.num_envs, np.bool_)
        for rarity, conditions, use in strategy.recipe:
            action = labels.index(use)
            applies = is_undecided & (envs.states.rarity == RARITY_NAMES.index(rarity))
            applies &= envs.masks[: envs.num_envs, action]
            for words in conditions:
                applies &= condition_holds(words, envs.states)
            envs.actions[: envs.num_envs, 0][applies] = action
            is_undecided &= ~applies
        assert not is_undecided.any()

    costs = episode_costs(follow_recipe, 4000)
    standard_error = costs.std() / len(costs) ** 0.5
    assert abs(costs.mean() - strategy.recipe_cost) < 4 * standard_error
    assert len(strategy.recipe) < 20


def test_a_one_step_goal_has_a_geometric_number_of_tries(tmp_path):
    prices = write_prices(tmp_path / "few.csv", {"Orb of Transmutation": 2, NEW_BASE: 3})
    mean_tries = 161_600 / 8000  # the weight of all modifiers, over that of life
    median_tries = 14
    strategy = solve("life", prices=prices)
    assert strategy.expected_cost == pytest.approx(2 * mean_tries + 3 * (mean_tries - 1))
    assert strategy.uses == pytest.approx({"Orb of Transmutation": mean_tries, NEW_BASE: mean_tries - 1})
    assert strategy.cost.median == 2 * median_tries + 3 * (median_tries - 1)


def test_free_items_cost_nothing_and_still_finish():
    strategy = solve("life t1, resistance t1", prices="zero")
    assert strategy.cost == (0, 0, 0)
    assert strategy.recipe_cost == 0
    assert 1 < sum(strategy.uses.values()) < 100


def test_a_solution_is_cached_for_its_own_problem_and_recomputed_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYMILL_CACHE_DIR", str(tmp_path))
    first = solve("life t3", item_level=40)
    assert solve("life t3", item_level=41, base_price=0.1).expected_cost < first.expected_cost
    with monkeypatch.context() as patch:
        patch.setattr(solution_module, "find_optimal_policy", lambda *_: pytest.fail("solved again"))
        assert solve("Life T3", item_level=40) == first
        assert advise(item("magic", "Strength 8", item_level=40), "life t3").ranked

    cached_files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert cached_files
    for path in cached_files:
        path.write_bytes(path.read_bytes()[:-9] + b"damaged!!")
    assert solve("life t3", item_level=40) == first


@pytest.mark.slow
def test_a_goal_with_too_many_states_is_refused_but_can_still_be_evaluated(caplog):
    goal = "30 total res, 25 total attributes, 8% fire res, 12 rarity, +60 mana, 15% mana regen"
    with pytest.raises(InputError, match=r"too large.*limit is 1,500,000"):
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
