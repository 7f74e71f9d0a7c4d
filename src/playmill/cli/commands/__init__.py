"""The table of commands, and what a command returns.

A command is a function that takes a `CommandLine`, calls a public function and returns an `Output`. Its docstring is
the description in its help. To add one, write the public function in `api/`, write the command in the module of the
same name here, and list it in `COMMANDS`.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

HELP_FLAGS = ("-h", "--help")


class Command(NamedTuple):
    """A row of the table of commands."""

    function: str
    """The command's function as MODULE:NAME. Only the command that runs is imported, which keeps start-up short."""
    positional: str
    """The name of the positional argument. It is empty if there is none, and ends in "..." if there may be several."""
    summary: str


class Output(NamedTuple):
    """What a command prints."""

    text: str
    results: Sequence[dict[str, Any]] = ()
    """With --json these are printed in place of the text, one on each line."""
    failed: bool = False
    """Whether the exit status is 1."""
    later: Iterator["Output"] | None = None
    """Further outputs, of a command that goes on working. Each is printed as soon as it is there."""


class HelpRequest(Exception):  # noqa: N818 (it is not an error)
    """Ends a command early, because the user asked for its help."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text


COMMANDS = {
    "train": Command("playmill.cli.commands.training:train", "GAME", "Train an agent and evaluate it."),
    "resume": Command("playmill.cli.commands.training:resume", "RUN", "Continue a run from its latest checkpoint."),
    "eval": Command(
        "playmill.cli.commands.evaluation:evaluate",
        "POLICY",
        "Evaluate a run, a checkpoint, or GAME@random, @scripted, @optimal or @trained.",
    ),
    "match": Command(
        "playmill.cli.commands.evaluation:match", "POLICY...", "Play agents against each other, and rate them."
    ),
    "audit": Command("playmill.cli.commands.evaluation:audit", "POLICY", "Look for reward hacking."),
    "report": Command(
        "playmill.cli.commands.experiments:report",
        "RUN...",
        "Write an HTML page on what runs learned, and what to change.",
    ),
    "compare": Command(
        "playmill.cli.commands.experiments:compare", "RUN...", "Say which settings are better, over seeds."
    ),
    "sweep": Command("playmill.cli.commands.experiments:sweep", "GAME", "Search for good settings."),
    "watch": Command("playmill.cli.commands.viewer:watch", "POLICY", "See a policy play, in a window or a video."),
    "export": Command("playmill.cli.commands.policies:export", "POLICY", "Export a policy as ONNX."),
    "play": Command("playmill.cli.commands.viewer:play", "GAME", "Play a game yourself, against a trained agent."),
    "bench": Command("playmill.cli.commands.games:bench", "GAME", "Measure a game's steps per second."),
    "new": Command("playmill.cli.commands.games:new", "NAME", "Write a small game to start your own from."),
    "check": Command(
        "playmill.cli.commands.games:check", "GAME", "Play a game at random and report what is wrong with it."
    ),
    "games": Command("playmill.cli.commands.games:games", "", "List the installed games."),
}
