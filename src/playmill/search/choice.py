"""Chooses the search that suits a game: lookahead for one player, and tree search for two."""

from playmill.agents.agent import Agent
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.search.lookahead import LookaheadAgent, LookaheadSettings, MakeWorldModel
from playmill.search.tree import TreeSearchAgent, TreeSettings


def with_search(
    agent: Agent,
    spec: EnvSpec,
    settings: LookaheadSettings | None,
    threads: int | None = None,
    world_model: MakeWorldModel | None = None,
) -> Agent:
    """Return an agent that improves on another by search, or without `settings`, that agent itself."""
    if settings is None:
        return agent
    if spec.players == 1:
        return LookaheadAgent(agent, settings, threads, world_model)
    return TreeSearchAgent(agent, tree_settings(spec, settings), threads)


def tree_settings(spec: EnvSpec, settings: LookaheadSettings) -> TreeSettings:
    if settings.search_depth is not None:
        raise InputError("search-depth has no effect in tree search, which decides itself how deep to go. Drop it.")
    weights = {name: weight for name, weight in settings.reward_weights.items() if name in spec.rewards}
    return TreeSettings(settings.search_steps or spec.search_steps, settings.gamma, weights)
