"""Runs the checks on a game, and survives what it does wrong."""

import threading
from collections.abc import Callable
from dataclasses import replace

from playmill.diagnostics.bench import measure_speed
from playmill.diagnostics.check.findings import Checkup, Finding
from playmill.diagnostics.check.pace import Pace
from playmill.diagnostics.check.seeding import seeding_finding
from playmill.diagnostics.check.survey import Survey
from playmill.envs.compiled import precompile
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.errors import GameError, InputError
from playmill.utils.seeding import Purpose, derive_seeds

_COMPILED_GAMES, _PYTHON_GAMES = 256, 8
_SCRIPTED_STEPS = 1000
_LONGEST_WAIT = 1e6  # seconds
_SPEED_SHARE = 0.15  # of the time


def check_game(game: EnvSpec, seed: int, seconds: float, runtime: Runtime) -> Checkup:
    rules = None if runtime.mode == "plain" else game.compiled_game
    if rules is not None:
        precompile(rules)  # or compiling would be taken for a hang
    examination = _Examination(game, seed, pace := Pace(seconds), replace(runtime, threads=1))
    if rules is not None:
        if not _finishes(examination.run, pace, seconds + (runtime.env_timeout or _LONGEST_WAIT)):
            message = "A rule did not return, so it may loop for ever. Run with --debug, and press Ctrl-C to see where."
            examination.findings.append(Finding("hang", "error", message))
    else:
        examination.run()
    survey = examination.survey
    steps, episodes = (survey.steps, survey.episodes) if survey else (0, 0)
    findings = sorted(examination.findings, key=lambda each: ["error", "warning", "note"].index(each.severity))
    return Checkup(findings, steps, episodes, examination.speed)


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
    def __init__(self, game: EnvSpec, seed: int, pace: Pace, runtime: Runtime) -> None:
        self._game, self._seed, self._pace, self._runtime = game, seed, pace, runtime
        self._checked = runtime if runtime.mode == "plain" else replace(runtime, mode="checked")
        self.findings: list[Finding] = []
        self.survey: Survey | None = None
        self.speed: float | None = None

    def run(self) -> None:
        game, pace = self._game, self._pace
        try:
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
        is_fast = not self._game.steps_in_python and self._checked.mode != "plain"
        with make_vec_env(self._game, _COMPILED_GAMES if is_fast else _PYTHON_GAMES, self._checked) as envs:
            self.survey = survey = Survey(envs)
            seeds = derive_seeds(self._seed, Purpose.CALIBRATION, envs.num_envs)
            envs.reset(seeds)
            survey.play(self._pace.steps(fill_time=True))
            self.findings += survey.learning_findings()
            if envs.mask_source:
                self.findings.append(Finding("masks", "note", f"Masks come from {envs.mask_source}."))
            if self._game.has_scripted_agent:
                envs.reset(seeds)
                for _ in self._pace.steps(_SCRIPTED_STEPS):
                    envs.scripted_actions()
                    envs.step()
