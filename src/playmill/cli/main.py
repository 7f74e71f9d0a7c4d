"""The `playmill` program: run one command, print its result, and turn errors into messages and exit statuses."""

import atexit
import contextlib
import ctypes
import gc
import io
import json
import logging
import os
import pkgutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import entry_points, version
from typing import Any

from playmill.cli.commands import COMMANDS, HELP_FLAGS, HelpRequest, Output
from playmill.errors import InputError, PlaymillError, quote, suggest
from playmill.utils.resources import is_other_rank
from playmill.utils.streams import survive_lost_readers

_EXIT_OK = 0
_EXIT_FAILURE = 1
_EXIT_BAD_INPUT = 2
_EXIT_INTERRUPTED = 130

_STDOUT = 1
_STDERR = 2

_GAME_COMMANDS_GROUP = "playmill.commands"
_GC_THRESHOLD = 200_000  # allocations between collections; importing makes about this many objects, and no garbage


def program() -> int:
    """Run `main` as the entry point of the process, with Python tuned for a faster start and exit."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # OpenBLAS's idle threads spin for 2**20 cycles, then sleep
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)  # or else the final garbage collection scans all of Numba's objects
    survive_lost_readers()
    return main()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command that `arguments` give, by default those of the process, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # escape characters that the terminal cannot show, rather than fail
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _logging_to_stderr():
            for output in _run(list(sys.argv[1:] if arguments is None else arguments)):
                if output.text:
                    print(output.text, flush=True)
    except PlaymillError as error:
        print(f"playmill: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return _EXIT_BAD_INPUT if isinstance(error, InputError) else _EXIT_FAILURE
    except MemoryError:  # the memory estimate does not cover what envs and libraries allocate
        print("playmill: There is not enough memory. Lower num-envs, num-steps or the network's size.", file=sys.stderr)
        return _EXIT_FAILURE
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    return _EXIT_FAILURE if output.failed else _EXIT_OK


def _run(arguments: list[str]) -> Iterator[Output]:
    """Run a command, and yield its outputs with the text that is to be printed. Most commands have one."""
    name, *rest = arguments or ["--help"]
    if name in (*HELP_FLAGS, "help"):
        yield Output(_overview())
        return
    if name == "--version":
        yield Output(f"playmill {version('playmill')}")
        return

    output, wants_json = _start(name, rest)
    later = output.later or iter(())
    following: Output | None = output
    while following is not None:
        yield following._replace(text="\n".join(map(json.dumps, following.results))) if wants_json else following
        with _stdout_to_stderr():
            following = next(later, None)


def _start(name: str, rest: list[str]) -> tuple[Output, bool]:
    """Run a command up to its first output. Also returns whether that is to be printed as JSON."""
    with _stdout_to_stderr():
        # Imported here, so that --help and --version stay fast.
        from playmill.cli.command_line import CommandLine
        from playmill.cli.commands.plugins import find_game_command

        try:
            if name in COMMANDS:
                run = pkgutil.resolve_name(COMMANDS[name].function)
                command_line = CommandLine(name, COMMANDS[name].positional, run.__doc__, rest)
            else:
                run, command_line = find_game_command(name, _load_game_commands(name), rest)
            output: Output = run(command_line)
        except HelpRequest as request:
            return Output(request.text), False
    return output, command_line.wants_json


def _load_game_commands(game: str) -> Mapping[str, Any]:
    installed = entry_points(group=_GAME_COMMANDS_GROUP)
    if game not in installed.names:
        raise InputError(f"There is no command {quote(game)}. {suggest(game, [*COMMANDS, *installed.names])}")
    commands: Mapping[str, Any] = installed[game].load()
    return commands


def _overview() -> str:
    summaries = {f"{name} {command.positional}": command.summary for name, command in COMMANDS.items()}
    for game in sorted(entry_points(group=_GAME_COMMANDS_GROUP).names):
        summaries[f"{game} COMMAND"] = f"The commands of the game {game}."
    return "\n".join(
        [
            "playmill trains agents to play games, and tells you whether they learned.\n",
            *(f"  playmill {usage:<15} {summary}" for usage, summary in summaries.items()),
            "\nAdd --help to a command for its settings, or --json for output that programs can read.",
        ]
    )


@contextlib.contextmanager
def _logging_to_stderr() -> Iterator[None]:
    """Log to standard error. Under torchrun, ranks other than 0 log only errors, since they would repeat rank 0."""
    logger = logging.getLogger("playmill")
    logger.setLevel(logging.ERROR if is_other_rank() else logging.INFO)
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Keep what a user's game prints out of the JSON, whether it comes from Python, from C or from a child process."""
    real_stdout = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)  # or else C's buffered output would reach the real stdout later
        os.dup2(real_stdout, _STDOUT)
        os.close(real_stdout)
