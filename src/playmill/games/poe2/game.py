"""The `poe2` game."""

import dataclasses

from playmill import kit
from playmill.games.poe2 import observation, recipe, rules, stages
from playmill.games.poe2.drawing import drawing_of
from playmill.games.poe2.reach import check_reachable
from playmill.games.poe2.tables import build_crafting
from playmill.games.poe2.task import Settings, load_task


def poe2(settings: Settings) -> kit.Game:
    """Craft a Path of Exile 2 ring for the least currency, on real modifier weights and prices."""
    task = load_task(settings)
    check_reachable(task)
    recipe_uses = recipe.recipe_uses(task)
    game = kit.Game(
        state=rules.State,
        tables=build_crafting(task, recipe_uses),
        observation=observation.fields(task),
        action={"use": kit.Choice([use.label for use in task.uses])},
        rewards={"cost": 1.0},
        metrics=["cost"],
        reset=rules.reset,
        step=rules.step,
        observe=observation.observe,
        legal=rules.legal,
        measure=rules.measure,
        scripted=recipe.scripted if recipe_uses else None,
        about=task.about,
        drawing=drawing_of(task),
    )
    if not settings.stages:
        return game
    return dataclasses.replace(
        game,
        state=stages.StagedState,
        observation={**game.observation, "stage": kit.Vector(len(task.budgets), normalize=False)},
        step=stages.step,
        observe=stages.observe,
        stages=stages.stages_of(task),
    )
