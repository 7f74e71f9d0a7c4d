"""The commands `eval`, `match` and `audit`."""

import contextlib
import logging
import re
import shlex

from playmill.api import evaluation, matches
from playmill.cli.command_line import CommandLine
from playmill.cli.commands import Output
from playmill.cli.flags import Flag, function_flags
from playmill.diagnostics.audit.findings import AuditFinding
from playmill.envs.sources import GameSource
from playmill.errors import InputError, quote
from playmill.runs.policy_source import read_policy
from playmill.ui.audit import describe_audit, describe_replay
from playmill.ui.match import describe_match
from playmill.ui.text import describe_evaluation, describe_levels
from playmill.utils.heartbeat import Heartbeat

_REPLAY_FLAG = Flag(
    "replay",
    str | None,
    help="Print one episode step by step, in place of the findings. Give PLAYER:NUMBER, as a finding names it.",
)
_BY_LEVEL_FLAG = Flag("by_level", bool, help="Print the result on each level, however many there are.")


def evaluate(command_line: CommandLine) -> Output:
    """Evaluate a policy on episodes that training never saw.

    POLICY is a run folder, a checkpoint file, or GAME@random, GAME@scripted, GAME@optimal or GAME@trained.
    --game.NAME VALUE changes a setting of the game.
    """
    positionals, values = command_line.parse(
        [*function_flags(evaluation.evaluate), _BY_LEVEL_FLAG], find_game_of_policy
    )
    wants_all_levels = values.pop("by_level", False)
    with _signs_of_life(command_line, "preparing the evaluation"):
        result = evaluation.evaluate(*positionals, **values)
    parts = [describe_evaluation(result), describe_levels(result, wants_all_levels)]
    return Output("\n\n".join(filter(None, parts)), [result.to_json()])


def match(command_line: CommandLine) -> Output:
    """Let each pair of some players play each other, with the seats swapped on the same seeds, and rate them.

    POLICY is a run folder, a checkpoint file, GAME@trained, random, scripted, or FILE.py:NAME for a function. Add
    +search, +sample or +greedy to say how it plays, as in runs/mine+search. --game.NAME VALUE changes a setting of the
    game.
    """
    players, _ = command_line.peek(function_flags(matches.match))
    with _signs_of_life(command_line, "preparing the match"):
        result = command_line.call(matches.match, lambda first, on: matches.host_of(players).game_source(on))
    return Output(describe_match(result), [result.to_json()])


def audit(command_line: CommandLine) -> Output:
    """Play a policy and the game's baselines, and look for reward hacking. The exit status is 1 if a hack is found.

    --game.NAME VALUE changes a setting of the game.
    """
    positionals, values = command_line.parse([*function_flags(evaluation.audit), _REPLAY_FLAG], find_game_of_policy)
    replay = values.pop("replay", None)
    if replay is not None and not re.fullmatch(r"\w+:[0-9]{1,9}", replay):
        raise InputError(f"--replay takes a player and an episode, as in policy:12, not {quote(replay)}.")

    with _signs_of_life(command_line, "auditing"):
        result = evaluation.audit(*positionals, **values)
    if replay is not None:
        player, _, episode = replay.partition(":")
        steps = result.replay(player, int(episode))
        return Output(describe_replay(steps), [{"steps": [step._asdict() for step in steps]}])

    def replay_command(finding: AuditFinding) -> str:
        episode = f"{finding.player}:{finding.episode}"
        return shlex.join(["playmill", "audit", *command_line.arguments, "--replay", episode])

    findings = [finding.to_json() | {"replay": replay_command(finding)} for finding in result.findings]
    summary = result.to_json() | {"findings": findings}
    return Output(describe_audit(result, replay_command), [summary], failed=result.found_hack)


def _signs_of_life(command_line: CommandLine, activity: str) -> contextlib.AbstractContextManager[None]:
    if "--debug" in command_line.arguments:  # they would disturb a debugger
        return contextlib.nullcontext()
    return Heartbeat(logging.getLogger("playmill").info, activity)


def find_game_of_policy(policy: str, on: str | None) -> GameSource:
    """Return the game that a policy would play."""
    return read_policy(policy).game_source(on)
