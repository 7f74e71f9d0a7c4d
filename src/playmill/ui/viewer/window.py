"""The window and its event loops, for `playmill watch` and `playmill play`."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

import pygame

from playmill.errors import InputError
from playmill.kit.drawing import Arcade
from playmill.ui.viewer.canvas import PygameCanvas
from playmill.ui.viewer.playback import HEIGHT, WIDTH, Playback
from playmill.utils.formatting import format_count

_FRAME_RATE = 60
_MAX_FRAME_SECONDS = 0.1  # after a longer stall, the game does not catch up on the lost time
_MAX_STEPPING_SECONDS = 2 / _FRAME_RATE  # in one frame, so that the window responds at any speed
_MIN_SPEED = 1 / 16
_MAX_SPEED = 64.0

_QUIT_KEYS = ("escape", "q")
_STEP_KEYS = ("right", ".")
_FASTER_KEYS = ("up", "+", "=", "[+]")  # pygame puts the keypad's names in brackets
_SLOWER_KEYS = ("down", "-", "[-]")
_WATCH_HELP = ["space: pause     right: one step", "up, down: speed     esc: quit"]


class _KeyEvent(NamedTuple):
    key: str
    is_down: bool


@contextlib.contextmanager
def open_window(remedy: str) -> Iterator[None]:
    """Open the window for the length of a `with` block. If there is no display, the error ends with `remedy`."""
    try:
        pygame.display.init()
        # With no display, SDL falls back on a driver that shows nothing. That is fine only if the user asked for it.
        if pygame.display.get_driver() in ("offscreen", "dummy") and not os.environ.get("SDL_VIDEODRIVER"):
            raise pygame.error("no video device")
        pygame.display.set_mode((WIDTH, HEIGHT), pygame.RESIZABLE)
    except pygame.error as error:
        pygame.display.quit()
        raise InputError(f"There is no display to open a window on ({error}). {remedy}") from None
    try:
        yield
    finally:
        pygame.display.quit()


def watch_in_window(playback: Playback, speed: float, episodes: int | None, seconds: float | None) -> None:
    """Show a playback until the user quits, it has shown `episodes`, or `seconds` of real time have passed."""
    clock = pygame.time.Clock()
    paused = False
    seconds_shown = 0.0
    pygame.key.set_repeat(350, 60)  # the delay and the interval, in ms
    while seconds is None or seconds_shown < seconds:
        key_events, wants_to_quit = _poll_events()
        for key in [event.key for event in key_events if event.is_down]:
            if key == "space":
                paused = not paused
            elif key in _STEP_KEYS:
                paused = True
                playback.step()
            elif key in _FASTER_KEYS:
                speed = _limit_speed(speed * 2)
            elif key in _SLOWER_KEYS:
                speed = _limit_speed(speed / 2)
        if wants_to_quit:
            return

        elapsed = clock.tick(_FRAME_RATE) / 1000
        seconds_shown += elapsed
        playback.poll_checkpoint()
        game_seconds = 0.0 if paused else min(elapsed, _MAX_FRAME_SECONDS) * speed
        if not playback.advance(game_seconds, episodes, _MAX_STEPPING_SECONDS):
            return

        status = f"paused after {playback.steps} steps" if paused else f"speed {speed:g}x"
        playback.draw(_clear_window(WIDTH, HEIGHT), [status, *_WATCH_HELP])
        if playback.version.steps is not None:
            status += f" (trained for {format_count(playback.version.steps)} steps)"
        _show_frame(status)


def play_in_window(arcade: Arcade, title: str) -> None:
    """Run an arcade game until the user quits. It has a fixed time step, however fast the window is drawn."""
    clock = pygame.time.Clock()
    paused = False
    ticks_due = 0.0
    held: set[str] = set()
    pressed_since_tick: set[str] = set()  # so that a key that goes down and up between two ticks is not lost
    while True:
        key_events, wants_to_quit = _poll_events()
        if wants_to_quit:
            return
        for key, is_down in key_events:
            if is_down:
                held.add(key)
                pressed_since_tick.add(key)
                if key == "p":
                    paused = not paused
            else:
                held.discard(key)

        elapsed = clock.tick(_FRAME_RATE) / 1000
        if not paused:
            ticks_due += min(elapsed, _MAX_FRAME_SECONDS) * arcade.ticks_per_second
        while ticks_due >= 1:
            arcade.tick(held | pressed_since_tick)
            pressed_since_tick.clear()
            ticks_due -= 1

        arcade.draw(_clear_window(arcade.width, arcade.height))
        _show_frame(f"{title}, paused" if paused else title)


def _poll_events() -> tuple[list[_KeyEvent], bool]:
    """Return the keys that have gone down or up since the last call, and whether the user wants to quit."""
    key_events = []
    wants_to_quit = False
    for event in pygame.event.get():
        if event.type == pygame.QUIT:
            wants_to_quit = True
        elif event.type in (pygame.KEYDOWN, pygame.KEYUP):
            key = pygame.key.name(event.key)
            is_down = event.type == pygame.KEYDOWN
            key_events.append(_KeyEvent(key, is_down))
            if is_down and key in _QUIT_KEYS:
                wants_to_quit = True
    return key_events, wants_to_quit


def _limit_speed(speed: float) -> float:
    return min(max(speed, _MIN_SPEED), _MAX_SPEED)


def _clear_window(width: float, height: float) -> PygameCanvas:
    """Fill the window with black, and return a canvas of `width` × `height` units in it."""
    surface = pygame.display.get_surface()
    assert surface is not None
    surface.fill((0, 0, 0))
    return PygameCanvas(surface, width, height)


def _show_frame(status: str) -> None:
    """Show what has been drawn, with `status` in the window's title."""
    caption = f"playmill: {status}"
    if pygame.display.get_caption()[:1] != (caption,):
        pygame.display.set_caption(caption)
    pygame.display.flip()
