"""The curriculum."""

import numpy as np
import pytest

import playmill
from playmill import kit
from playmill.games.poe2.crafting.goal import RESISTANCES
from playmill.games.poe2.env.tables import ordered_modifiers
from playmill.games.poe2.task import TaskSettings, load_task
from support import build, started


@pytest.mark.parametrize("stage", range(4))
def test_a_stage_ends_at_its_goal_and_succeeds_only_within_its_budget(stage):
    task = load_task(TaskSettings())
    envs = started(build("poe2", stages=True, budget=150), 200)
    budgets = envs.game.tables.stage_budgets
    assert budgets == pytest.approx([150 / 36, 150 / 9, 600 / 9, 150])
    envs.set_stages(stage)
    envs.record_final_states()
    envs.reset()
    modifiers = ordered_modifiers(task.catalog)
    outcomes = set()

    def meets_stage_goal(ring):
        on_ring = [modifiers[index] for index in ring["modifiers"][: ring["count"]]]
        wanted = sum(min(clause.needed, sum(clause.amount(each, ()) for each in on_ring)) for clause in task.goal)
        return wanted >= stage if stage else any(modifier.group in RESISTANCES for modifier in on_ring)

    for _ in range(40):
        envs.scripted_actions()
        envs.step()
        assert not any(map(meets_stage_goal, envs.states))
        for env in np.flatnonzero(envs.outcomes):
            ring = envs.final_states[env]
            assert meets_stage_goal(ring)
            assert envs.outcomes[env] == (kit.SUCCESS if ring["spent"] <= budgets[stage] else kit.FAILURE)
            outcomes.add(envs.outcomes[env])
    assert outcomes == {kit.SUCCESS, kit.FAILURE}


@pytest.mark.slow
def test_training_passes_from_any_resistance_to_the_goal(tmp_path):
    result = playmill.train(
        "poe2",
        out=tmp_path,
        game_settings={"stages": True},
        total_timesteps=8_000_000,
        threads=2,
        final_episodes=5000,
        quiet=True,
    )
    assert result.curriculum.stages[0].startswith("any one resistance")
    assert result.curriculum.passed == len(result.curriculum.stages) == 4
    assert result.evaluation.metrics["cost"].mean < 135
