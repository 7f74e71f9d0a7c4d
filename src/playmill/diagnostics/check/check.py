"""Runs all the checks on a game, and turns its errors and hangs into findings."""

import threading
from collections.abc import Callable
from dataclasses import replace

from playmill.diagnostics.bench import measure_speed
from playmill.diagnostics.check.determinism import check_determinism
from playmill.diagnostics.check.drawing import check_drawing
from playmill.diagnostics.check.findings import Checkup, Finding
from playmill.diagnostics.check.random_play import RandomPlay
from playmill.diagnostics.check.seats import check_seats
from playmill.diagnostics.check.step_budget import StepBudget
from playmill.envs.compiled import precompile
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.errors import GameError, InputError
from playmill.utils.seeding import Purpose, derive_seeds

_NUM_COMPILED_ENVS = 256
_NUM_PYTHON_ENVS = 8
_SCRIPTED_STEPS = 1000
_SEAT_STEPS = 500
_BENCH_FRACTION = 0.15  # of the check's seconds
_NO_TIMEOUT = 1e6  # seconds; `Thread.join` does not take infinity
_SEVERITY_ORDER = ("error", "warning", "note")


def check_game(spec: EnvSpec, seed: int, seconds: float, runtime: Runtime) -> Checkup:
    """Play a game at random for about `seconds`, and return what is wrong with it."""
    # A Python env has a timeout of its own, and under --debug the user may be at a breakpoint.
    compiled_game = None if runtime.mode == "plain" else spec.compiled_game
    if compiled_game is not None:
        precompile(compiled_game)  # first, or compiling would look like a hang

    budget = StepBudget(seconds)
    checker = _Checker(spec, seed, budget, replace(runtime, threads=1))
    if compiled_game is None:
        checker.run()
    elif not _run_with_watchdog(checker.run, budget, seconds + (runtime.env_timeout or _NO_TIMEOUT)):
        message = "A rule did not return, so it may loop for ever. Run with --debug, and press Ctrl-C to see where."
        checker.findings.append(Finding("hang", "error", message))
    return checker.result()


def _run_with_watchdog(work: Callable[[], None], budget: StepBudget, timeout: float) -> bool:
    """Call `work`, and return whether it finished without any step taking `timeout` seconds.

    Machine code cannot be interrupted, so it runs in a daemon thread, which is abandoned if it hangs.
    """
    errors: list[BaseException] = []

    def run() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive() and budget.seconds_since_last_step < timeout:
        thread.join(timeout - budget.seconds_since_last_step)
    if errors:
        raise errors[0]
    return not thread.is_alive()


class _Checker:
    """Runs the parts of a check in turn. Its results so far can be read even if a part never returns."""

    def __init__(self, spec: EnvSpec, seed: int, budget: StepBudget, runtime: Runtime) -> None:
        self.findings: list[Finding] = []
        self._spec = spec
        self._seed = seed
        self._budget = budget
        self._runtime = runtime
        # Bounds checks are on even if the game turns them off. Only the speed test runs the game as training does.
        self._checked_runtime = runtime if runtime.mode == "plain" else replace(runtime, mode="checked")
        self._random_play: RandomPlay | None = None
        self._steps_per_second: float | None = None

    def run(self) -> None:
        try:
            self._play()
            finding = check_determinism(self._spec, self._seed, self._budget, self._checked_runtime)
            if finding:
                self.findings.append(finding)
            game = self._spec.compiled_game
            finding = check_drawing(game, self._seed, self._budget, self._checked_runtime) if game else None
            if finding:
                self.findings.append(finding)
            self.findings += self._budget.findings()
            speed = measure_speed(self._spec, None, self._runtime, self._budget.seconds * _BENCH_FRACTION)
            self._steps_per_second = speed.steps_per_second
        except (GameError, InputError) as error:
            self.findings.append(Finding("fault", "error", str(error)))

    def _play(self) -> None:
        """Play with random actions, and then with the game's scripted agent, if it has one."""
        runs_python = self._spec.steps_in_python or self._runtime.mode == "plain"
        num_envs = _NUM_PYTHON_ENVS if runs_python else _NUM_COMPILED_ENVS
        with make_vec_env(self._spec, num_envs, self._checked_runtime) as envs:
            self._random_play = RandomPlay(envs)
            seeds = derive_seeds(self._seed, Purpose.CALIBRATION, envs.num_envs)
            envs.reset(seeds)
            self._random_play.play(self._budget.steps(fill_time=True))
            self.findings += self._random_play.learning_findings()
            if envs.mask_source:
                self.findings.append(Finding("masks", "note", f"Action masks come from {envs.mask_source}."))

            if self._spec.has_scripted_agent:
                envs.reset(seeds)
                for _ in self._budget.steps(_SCRIPTED_STEPS):
                    envs.scripted_actions()
                    envs.step()
            if self._spec.players > 1:
                self.findings += check_seats(envs, self._seed, self._budget.steps(_SEAT_STEPS))

    def result(self) -> Checkup:
        play = self._random_play
        if play is None:
            return Checkup(self.findings, steps=0, episodes=0, steps_per_second=None)
        findings = [*play.bounds_findings(), *self.findings]
        findings.sort(key=lambda finding: _SEVERITY_ORDER.index(finding.severity))
        return Checkup(findings, play.steps, play.episodes, self._steps_per_second)
