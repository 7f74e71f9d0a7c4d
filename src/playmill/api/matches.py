"""Play agents against each other."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from playmill.agents.agent import Agent
from playmill.api.arguments import converts_arguments
from playmill.envs.runtime import DEFAULT_ENV_TIMEOUT, Runtime
from playmill.envs.sources import GameLike
from playmill.errors import InputError
from playmill.evaluation.episodes import MAX_EPISODES
from playmill.evaluation.match import Match, play_match, unique_name
from playmill.runs.policy_source import PolicyLike, PolicySource, find_player
from playmill.search.choice import with_search
from playmill.utils.settings import check_range

MAX_PLAYERS = 100
_SUFFIXES = ("search", "sample", "greedy")


@converts_arguments
def match(
    *players: PolicyLike,
    on: GameLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    games: int = 400,
    seed: int = 1,
    opening_moves: int | None = None,
    search_steps: int | None = None,
    threads: int | None = None,
    workers: int | None = None,
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT,
) -> Match:
    """Let each pair of some players play each other, with the seats swapped on the same seeds, and rate them.

    Args:
        *players: Two or more. Each is a run folder, a checkpoint file, "GAME@trained", "random", "scripted",
            "FILE.py:NAME" for a function, or a loaded `Policy` or a function itself. Add "+search", "+sample" or
            "+greedy" to a name to say how it plays.
        on: The game to play. The default is that of the first player that has one.
        game_settings: Changes to the game's settings from those of that player's training.
        games: The number of games that each pair plays.
        seed: The seed that picks the games.
        opening_moves: Start each game with this many random moves. By default there are a few if two of the players
            would otherwise always play the same game, and else none.
        search_steps: The simulations for each move of a player that searches. The game sets the default.
        threads: The number of threads, which does not affect the result. The default is one for each core.
        workers: The number of worker processes that step a Python env, where 0 steps it in this process.
        env_timeout: The seconds that a Python env may take to start, reset or step before it counts as hung.

    Returns:
        Each player's Elo rating, the results of each pair, and any cycles.

    Raises:
        InputError: A player does not fit the game, or the game's players are not opponents.

    Example:
        ```python
        for player in playmill.match("connect4@scripted", "connect4@random").players:
            print(player.name, player.rating.mean)
        ```
    """
    if not 2 <= len(players) <= MAX_PLAYERS:
        raise InputError(f"A match needs from 2 to {MAX_PLAYERS} players, not {len(players)}. Try adding random.")
    check_range("games", games, 2, MAX_EPISODES)
    check_range("seed", seed, 0)
    check_range("opening_moves", opening_moves, 0, 10**5)
    runtime = Runtime.of(threads, workers, env_timeout, debug=False)

    entrants = [_Entrant.of(player) for player in players]
    if search_steps is not None and not any(entrant.style == "search" for entrant in entrants):
        raise InputError("search-steps has no effect, as no player searches. Add +search to a name, or drop it.")
    spec = host_of(players).open_game(on, game_settings or {})
    if not spec.is_competitive:
        raise InputError("A match needs a game whose players are opponents. To compare runs of this one, use compare.")

    agents: dict[str, Agent] = {}
    for entrant in entrants:
        source = entrant.source
        agent = source.agent_in(spec, {"sample": True, "greedy": False}.get(entrant.style))
        if entrant.style == "search":
            agent = with_search(agent, spec, source.lookahead_settings(True, search_steps, None))
        agents[unique_name(entrant.name, agents)] = agent
    return play_match(spec, agents, games, seed, opening_moves, runtime)


@dataclass(frozen=True)
class _Entrant:
    name: str
    source: PolicySource
    style: str = ""  # one of `_SUFFIXES`, or empty

    @classmethod
    def of(cls, player: PolicyLike) -> "_Entrant":
        if not isinstance(player, str | os.PathLike):
            source = find_player(player)
            return cls(getattr(player, "__name__", source.name), source)
        name = os.fspath(player)
        stem, _, style = name.rpartition("+")
        if stem and style in _SUFFIXES and not os.path.exists(name):
            return cls(name, find_player(stem), style)
        return cls(name, find_player(name))


def host_of(players: Sequence[PolicyLike]) -> PolicySource:
    """Return the first of a match's players that names a game, or else the first of all."""
    sources = (_Entrant.of(player).source for player in players)
    with_game = (source for source in sources if source.checkpoint is not None or source.game is not None)
    return next(with_game, None) or _Entrant.of(players[0]).source
