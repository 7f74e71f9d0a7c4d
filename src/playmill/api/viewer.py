"""Watch a policy play, or play a game yourself."""

from collections.abc import Mapping
from typing import Any

from playmill.api.arguments import PathLike, converts_arguments, expand_path
from playmill.envs.sources import GameLike, find_game
from playmill.nn.user_module import ArchitectureLike
from playmill.runs.policy_source import PolicyLike, find_player, find_policy
from playmill.runs.replay_source import read_policy_or_replay
from playmill.ui.watch import Viewing, WatchOptions, play_game, watch_policy


@converts_arguments
def watch(
    policy: PolicyLike,
    *,
    on: GameLike | None = None,
    architecture: ArchitectureLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    video: PathLike | None = None,
    seconds: float | None = None,
    episodes: int | None = None,
    seed: int = 1,
    sample: bool | None = None,
    search: bool = False,
    search_steps: int | None = None,
    search_depth: int | None = None,
    speed: float = 1.0,
    width: int | None = None,
    first_episode: int = 1,
) -> Viewing:
    """Show a policy playing, with its action probabilities and value estimate, in a window or a video.

    A window follows a run that is still training, and shows each new checkpoint.

    Args:
        policy: A run folder, a checkpoint file, or "GAME@random", "GAME@scripted", "GAME@optimal" or "GAME@trained".
            It may also be a loaded `Policy`, or a function from one observation to an action, which needs `on`.
            A replay that an installed game can read, or a folder of them, is played back.
        on: The game to play. The default is the one that the policy was trained on, if that is an installed game or
            you trained it here.
        architecture: The network's class or FILE.py:NAME, if it is a module that you did not train with here.
        game_settings: Changes to the game's settings from those of training.
        video: Write this .mp4 or .gif file, and open no window.
        seconds: Stop after this many seconds. A video stops after 20, unless this or `episodes` is given, or it is
            of replays, which it shows to their end.
        episodes: Stop after this many episodes.
        seed: The seed that picks the episodes. An evaluation or audit with this seed plays the same ones.
        sample: Sample actions as in training, in place of taking the greedy action. By default, a policy samples only
            against opponents that could exploit it, in a game with hidden information or simultaneous moves.
        search: Before each step, try the likeliest actions in copies of the game whose hidden state is resampled.
            In a game for two players, use tree search.
        search_steps: Roughly how many steps search may simulate for each decision. The game sets the default.
        search_depth: How many steps search looks ahead before it asks the critic. The game sets the default.
        speed: The playback speed, as a multiple of the game's own.
        width: The video's width in pixels. The default is 1,280 for MP4 and 640 for GIF.
        first_episode: The number of the episode to start with, counted from 1.

    Returns:
        How many episodes and steps were shown, and the video's file if there is one.

    Raises:
        InputError: There is no such policy, there is no display for a window, or the `view` extra is not installed.

    Example:
        ```python
        playmill.watch("runs/pole", video="pole.mp4", seconds=5)
        ```
    """
    options = WatchOptions(
        seconds=seconds, episodes=episodes, seed=seed, speed=speed, width=width, first_episode=first_episode
    )
    video_path = None if video is None else expand_path(video)
    source = find_policy(read_policy_or_replay(policy, on), architecture)
    lookahead = source.lookahead_settings(search, search_steps, search_depth)
    return watch_policy(source, on, game_settings or {}, video_path, options, sample, lookahead)


@converts_arguments
def play(
    game: GameLike,
    *,
    policy: PathLike | None = None,
    architecture: ArchitectureLike | None = None,
    game_settings: Mapping[str, Any] | None = None,
    seed: str | int | None = None,
    search: bool | None = None,
    search_steps: int | None = None,
) -> dict[str, float]:
    """Play a game yourself, against a trained agent or alone, in a window or in the terminal.

    Args:
        game: The game, named or given as for `train`.
        policy: A run folder or checkpoint to play against, in place of the agent that ships with the game. In a game
            for several players, it may also be "random" or "scripted".
        architecture: That policy's network class or FILE.py:NAME, which is needed if it is your own module.
        game_settings: The game's own settings.
        seed: A number, or for a game in the terminal its own kind of seed. The default is a random one.
        search: Let the agent use tree search, in a game for two players. By default it does wherever it can.
        search_steps: The simulations for each of its moves. Fewer make it weaker. The game sets the default.

    Returns:
        The game's own summary of your play, such as your score.

    Raises:
        InputError: The game cannot be played from the keyboard, or it has no trained agent to play against.

    Example:
        ```python
        summary = playmill.play("my_game.py:my_game", policy="runs/mine")
        ```
    """
    opponent = None if policy is None else find_player(policy, architecture)
    return play_game(find_game(game), opponent, game_settings or {}, seed, search, search_steps)
