"""The real window on a virtual X display, driven by real key presses."""

import contextlib
import json
import os
import shutil
import subprocess

import pytest

import playmill
from support import PLAYMILL, wait_until

pytestmark = pytest.mark.slow

TIMEOUT = 120  # seconds
THE_WINDOW = ("search", "--onlyvisible", "--class", ".")  # the display has no other


@pytest.fixture(scope="module")
def display():
    """Start a virtual X server, and yield the environment variables of a process that uses it."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        assert not os.environ.get("PLAYMILL_NEEDS_X"), "PLAYMILL_NEEDS_X is set, but Xvfb or xdotool is missing"
        pytest.skip("needs Xvfb and xdotool")
    arguments = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x720x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield {**os.environ, "DISPLAY": f":{server.stdout.readline().strip()}", "SDL_VIDEODRIVER": "x11"}
        server.terminate()


class ViewerWindow:
    """The window of a playmill process. Its title is all that the tests read from it."""

    def __init__(self, display, process):
        self.display = display
        self.process = process

    def xdotool(self, *arguments):
        return subprocess.run(
            ["xdotool", *arguments], env=self.display, capture_output=True, text=True, timeout=TIMEOUT
        ).stdout.strip()

    @property
    def title(self):
        return self.xdotool(*THE_WINDOW, "getwindowname").partition("playmill: ")[2]

    def press(self, *keys, until):
        """Press keys, and wait until the title contains `until`."""
        self.xdotool("key", "--delay", "30", *keys)
        wait_until(lambda: until in self.title, self.process, seconds=TIMEOUT)

    def quit(self):
        """Press escape, and return the command's JSON result."""
        self.xdotool("key", "Escape")
        return json.loads(self.process.communicate(timeout=TIMEOUT)[0])


@contextlib.contextmanager
def run_in_window(display, *arguments):
    with subprocess.Popen([*PLAYMILL, *map(str, arguments), "--json"], env=display, stdout=subprocess.PIPE) as process:
        try:
            window = ViewerWindow(display, process)
            wait_until(lambda: window.title, process, seconds=TIMEOUT)
            window.xdotool(*THE_WINDOW, "windowfocus", "--sync")
            yield window
        finally:
            process.kill()


@pytest.mark.parametrize("policy", ["asteroids@trained", "gym:Pendulum-v1@random"])
def test_keys_pause_step_and_change_the_speed(display, policy):
    with run_in_window(display, "watch", policy, "--speed", 0.25) as window:
        window.press("Up", until="speed 0.5x")
        window.press("Down", "Down", until="speed 0.125x")
        window.press("space", until="paused")
        steps = int(window.title.split()[2])
        window.press("Right", "Right", "Right", until=f"paused after {steps + 3} steps")
        assert window.quit()["steps"] == steps + 3


def test_the_window_follows_a_runs_newest_checkpoint(display, tmp_path):
    small = {"num_envs": 8, "num_steps": 8, "final_episodes": 0, "quiet": True}
    playmill.train("asteroids", out=tmp_path, total_timesteps=64, **small)
    with run_in_window(display, "watch", tmp_path) as window:
        assert "trained for 64 steps" in window.title
        playmill.resume(tmp_path, total_timesteps=640, quiet=True)
        wait_until(lambda: "trained for 640 steps" in window.title, window.process, seconds=TIMEOUT)
        assert window.quit()["trained_steps"] == 640


def test_the_arcade_game_takes_the_keyboard(display):
    with run_in_window(display, "play", "asteroids", "--seed", 1) as window:
        window.press("p", until="paused")
        window.xdotool("keydown", "space", "key", "p", "sleep", "1", "keyup", "space")
        window.press("p", until="paused")
        assert 1 <= window.quit()["shots"] <= 20
