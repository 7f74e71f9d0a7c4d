"""The `playmill` command: picks a subcommand, and turns errors into messages and exit statuses."""

import atexit
import contextlib
import ctypes
import gc
import io
import json
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import entry_points, version

from playmill.errors import InputError, PlaymillError, quote, suggest
from playmill.utils.streams import survive_lost_readers

_DONE, _FAULT, _BAD_INPUT, _INTERRUPTED = 0, 1, 2, 130
_YOUNG_OBJECTS = 200_000  # between collections of garbage; importing makes as many, and none is garbage

_COMMANDS = {
    "train": ("GAME", "Train an agent and evaluate it."),
    "resume": ("RUN", "Continue a run from its latest checkpoint."),
    "eval": ("POLICY", "Evaluate a run, a checkpoint, or GAME@random, @scripted, @optimal or @trained."),
    "audit": ("POLICY", "Report how the reward is or could be gamed."),
    "report": ("RUN...", "Write an HTML page on what runs learned, and what to change."),
    "compare": ("RUN...", "Say which settings are better, over seeds."),
    "sweep": ("GAME", "Search for good settings."),
    "watch": ("POLICY", "See a policy play, in a window or a video."),
    "export": ("POLICY", "Write the whole policy as ONNX."),
    "play": ("GAME", "Play a game yourself, against a trained agent."),
    "bench": ("GAME", "Measure a game's steps a second."),
    "new": ("NAME", "Write a small game to start your own from."),
    "check": ("GAME", "Play a game at random and report what is wrong with it."),
    "games": ("", "List the installed games."),
}
_EXPERIMENTS = ("report", "compare", "sweep")  # kept apart, so that training does not wait for their imports


def program() -> int:
    """`main` as a process of its own, which can start and end sooner than Python usually does."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # its idle threads spin for 2 to this power of cycles
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # or the last collection goes through all of Numba
    survive_lost_readers()
    return main()


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show must not lose a result
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("playmill"), logging.StreamHandler()
    is_follower = os.environ.get("RANK", "0") != "0" and "MASTER_ADDR" in os.environ  # rank 0 gives the notices
    logger.setLevel(logging.ERROR if is_follower else logging.INFO)
    logger.addHandler(handler)
    try:
        status = _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except PlaymillError as error:
        print(f"playmill: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return _BAD_INPUT if isinstance(error, InputError) else _FAULT
    except MemoryError:  # envs and libraries hold memory that no estimate knows of
        print("playmill: There is not enough memory. Lower num-envs, num-steps or the network's size.", file=sys.stderr)
        return _FAULT
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        logger.removeHandler(handler)
    return status


def _dispatch(arguments: list[str]) -> int:
    game_commands = entry_points(group="playmill.commands")
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help", "help"):
        print(_overview(sorted(game_commands.names)))
        return _DONE
    if name == "--version":
        print(f"playmill {version('playmill')}")
        return _DONE
    known = [*_COMMANDS, *game_commands.names]
    if name not in known:
        raise InputError(f"There is no command {quote(name)}. {suggest(name, known)}")

    with _printing_to_standard_error():  # these imports bring in Numba, which the answers above need not wait for
        if name in _EXPERIMENTS:
            from playmill.cli import experiments

            output = experiments.BY_NAME[name](rest)
        elif name in _COMMANDS:
            from playmill.cli.commands import BY_NAME

            output = BY_NAME[name](rest)
        else:
            from playmill.cli.game_commands import run_game_command

            output = run_game_command(name, game_commands[name].load(), rest)
    if printed := output.text if output.json is None else "\n".join(map(json.dumps, output.json)):
        print(printed)
    return _FAULT if output.failed else _DONE


@contextlib.contextmanager
def _printing_to_standard_error() -> Iterator[None]:
    """Whatever a user's game prints must not get into the JSON, be it from Python, from C or from a child process."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        output = os.dup(1)
        stack.callback(os.close, output)
        os.dup2(2, 1)
        stack.callback(os.dup2, output, 1)
        if os.name == "posix":
            stack.callback(ctypes.CDLL(None).fflush, None)
        yield


def _overview(games: list[str]) -> str:
    rows = {f"{name} {argument}": summary for name, (argument, summary) in _COMMANDS.items()}
    rows |= {f"{game} COMMAND": f"The commands of the game {game}." for game in games}
    return "\n".join(
        [
            "playmill trains agents to play games, and tells you whether they learned.\n",
            *(f"  playmill {usage:<15} {summary}" for usage, summary in rows.items()),
            "\nAdd --help to a command for its settings, or --json for output that programs can read.",
        ]
    )
