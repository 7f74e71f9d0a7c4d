"""Runs the checks on a game, and survives what it does wrong."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from playmill.envs import choosing, stepping
from playmill.envs.batch import Batch, Runtime
from playmill.envs.compiled import CompiledBatch
from playmill.envs.faults import first_fault
from playmill.envs.opening import AnyGame, open_batch
from playmill.envs.stepping import Fault
from playmill.errors import GameError, InputError
from playmill.kit.game import Game
from playmill.kit.native.pool import Job
from playmill.kit.rng import Purpose, derive_seeds
from playmill.lab.bench import measure_speed
from playmill.lab.check.findings import Checkup, Finding
from playmill.lab.check.pace import Pace
from playmill.lab.check.seeding import seeding_finding
from playmill.lab.check.survey import Survey

Choose = Callable[[Batch], None]

_COMPILED_GAMES, _PYTHON_GAMES = 256, 8
_SCRIPTED_STEPS = 1000
_LONGEST_WAIT = 1e6  # seconds
_SPEED_SHARE = 0.15  # of the time


def check_game(game: AnyGame, seed: int, seconds: float, runtime: Runtime) -> Checkup:
    if is_compiled := isinstance(game, Game) and runtime.mode != "plain":
        _compile_all(game)
    examination = _Examination(game, seed, pace := Pace(seconds), replace(runtime, threads=1))
    if is_compiled:
        if not _finishes(examination.run, pace, seconds + (runtime.env_timeout or _LONGEST_WAIT)):
            message = "A rule did not return, so it may loop for ever. Run with --debug, and press Ctrl-C to see where."
            examination.findings.append(Finding("hang", "error", message))
    else:
        examination.run()
    survey = examination.survey
    steps, episodes = (survey.steps, survey.episodes) if survey else (0, 0)
    findings = sorted(examination.findings, key=lambda each: ["error", "warning", "note"].index(each.severity))
    return Checkup(findings, steps, episodes, examination.speed)


def _compile_all(game: Game) -> None:
    """Beforehand, so that compiling is not taken for a hang."""
    CompiledBatch(game, 1)
    games = CompiledBatch(game, 1, mode="checked").games
    for kernel in stepping.KERNELS + choosing.KERNELS:
        Job(kernel, games, 1)


def _finishes(work: Callable[[], None], pace: Pace, seconds: float) -> bool:
    """With no stall of `seconds`. Machine code cannot be interrupted, so it gets a thread that can be left behind."""
    errors: list[BaseException] = []

    def run() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive() and (left := seconds - pace.stalled) > 0:
        thread.join(left)
    if errors:
        raise errors[0]
    return not thread.is_alive()


class _Examination:
    def __init__(self, game: AnyGame, seed: int, pace: Pace, runtime: Runtime) -> None:
        self._game, self._seed, self._pace, self._runtime = game, seed, pace, runtime
        self._checked = runtime if runtime.mode == "plain" else replace(runtime, mode="checked")
        self.findings: list[Finding] = []
        self.survey: Survey | None = None
        self.speed: float | None = None

    def run(self) -> None:
        game, pace = self._game, self._pace
        try:
            with _swallowed_errors() as self._swallowed:
                self._play()
                if finding := seeding_finding(game, self._seed, pace, self._checked):
                    self.findings.append(finding)
                self.findings += pace.findings()
                self.speed = measure_speed(game, None, self._runtime, pace.seconds * _SPEED_SHARE).steps_per_second
        except (GameError, InputError) as error:
            self.findings.append(Finding("fault", "error", str(error)))
        if self.survey is not None:
            self.findings[:0] = self.survey.contract_findings()

    def _play(self) -> None:
        is_fast = isinstance(self._game, Game) and self._checked.mode != "plain"
        with open_batch(self._game, _COMPILED_GAMES if is_fast else _PYTHON_GAMES, self._checked, steps=0) as batch:
            self.survey = survey = Survey(batch)
            rounds = self._pace.steps(fill_time=True)
            self._trace(batch, lambda: survey.play(rounds), Batch.choose_randomly, lambda: survey.rounds)
            self.findings += survey.learning_findings()
            if batch.mask_source:
                self.findings.append(Finding("masks", "note", f"Masks come from {batch.mask_source}."))
            if self._game.scripted is not None:
                choose, steps = Batch.choose_by_script, self._pace.steps(_SCRIPTED_STEPS)
                self._trace(batch, lambda: _repeat(batch, choose, steps), choose, lambda: _SCRIPTED_STEPS)

    def _trace(self, batch: Batch, play: Callable[[], None], choose: Choose, steps: Callable[[], int]) -> None:
        """Reset and `play`. Compiled code has no traceback, so a game that raises is played again as plain Python."""
        seeds = derive_seeds(self._seed, Purpose.CALIBRATION, batch.count)
        try:
            batch.reset(seeds)
            play()
            return
        except GameError as error:
            code, index, _ = first_fault(batch.games) or (Fault.NONE, 0, 0)
            if code != Fault.RAISED or not self._swallowed:
                raise
            raised, where = self._swallowed[0], str(error)
        replay = CompiledBatch(batch.game, 1, mode="plain")
        try:
            replay.reset(seeds[index : index + 1])
            _repeat(replay, choose, self._pace.watched(range(steps())))
        except GameError as error:
            where = str(error)
        what = "An index is out of range." if isinstance(raised, IndexError) else f"A rule raised {raised!r}."
        raise GameError(f"{what} {where}")


def _repeat(batch: Batch, choose: Choose, steps: Iterable[int]) -> None:
    for _ in steps:
        choose(batch)
        batch.step()


@contextlib.contextmanager
def _swallowed_errors() -> Iterator[list[BaseException | None]]:
    """Collects what compiled rules raise, which Python would otherwise print and forget."""
    errors: list[BaseException | None] = []
    before = sys.unraisablehook

    def collect(unraisable: "sys.UnraisableHookArgs") -> None:
        if "numba" in repr(unraisable.object):
            errors.append(unraisable.exc_value)
        else:
            before(unraisable)

    sys.unraisablehook = collect
    try:
        yield errors
    finally:
        sys.unraisablehook = before
