"""The window, for watching and for playing."""

import contextlib
import os
from collections.abc import Iterator

import pygame

from playmill.errors import InputError
from playmill.kit.drawing import Arcade
from playmill.ui.viewer.canvas import PygameCanvas
from playmill.ui.viewer.playback import HEIGHT, WIDTH, Playback
from playmill.utils.formatting import format_count

SLOWEST, FASTEST = 1 / 16, 64.0

_FRAME_RATE = 60
_LONGEST_FRAME = 0.1  # seconds; after a longer stall, time is dropped and not made up
_QUITS = ("escape", "q")
_FASTER, _SLOWER = ("up", "+", "=", "[+]"), ("down", "-", "[-]")
_WATCH_KEYS = ["space: pause     right: one step", "up, down: speed     esc: quit"]


@contextlib.contextmanager
def opened_window(remedy: str) -> Iterator[None]:
    """With no display, SDL falls back on a driver that shows nothing. That counts only if the user asked for it."""
    try:
        pygame.display.init()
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


def _events() -> tuple[list[tuple[str, bool]], bool]:
    """The keys that went down or up, by name, and whether the user has had enough."""
    events = pygame.event.get()
    keys = [
        (pygame.key.name(event.key), event.type == pygame.KEYDOWN)
        for event in events
        if event.type in (pygame.KEYDOWN, pygame.KEYUP)
    ]
    return keys, any(event.type == pygame.QUIT for event in events) or any(down and key in _QUITS for key, down in keys)


def _canvas(width: float, height: float) -> PygameCanvas:
    surface = pygame.display.get_surface()
    assert surface is not None
    surface.fill((0, 0, 0))
    return PygameCanvas(surface, width, height)


def _show(caption: str) -> None:
    if pygame.display.get_caption()[:1] != (caption,):
        pygame.display.set_caption(caption)
    pygame.display.flip()


def watch_in_window(playback: Playback, speed: float, episodes: int | None, seconds: float | None) -> None:
    clock, paused, shown = pygame.time.Clock(), False, 0.0
    pygame.key.set_repeat(350, 60)
    while seconds is None or shown < seconds:
        keys, done = _events()
        for key in (key for key, down in keys if down):
            if key == "space":
                paused = not paused
            elif key in ("right", "."):
                paused = True
                playback.step()
            elif key in _FASTER + _SLOWER:
                speed = min(max(speed * (2 if key in _FASTER else 0.5), SLOWEST), FASTEST)
        elapsed = clock.tick(_FRAME_RATE) / 1000
        shown += elapsed
        playback.follow()
        game_seconds = 0.0 if paused else min(elapsed, _LONGEST_FRAME) * speed
        if done or not playback.pass_time(game_seconds, episodes, patience=2 / _FRAME_RATE):
            return
        state = f"paused after {playback.steps} steps" if paused else f"speed {speed:g}x"
        playback.draw(_canvas(WIDTH, HEIGHT), [state, *_WATCH_KEYS])
        trained = (
            "" if playback.version.steps is None else f" (trained for {format_count(playback.version.steps)} steps)"
        )
        _show(f"playmill: {state}{trained}")


def play_in_window(arcade: Arcade, title: str) -> None:
    """The game runs at a fixed time step, however fast the window is drawn."""
    clock, due, paused = pygame.time.Clock(), 0.0, False
    held: set[str] = set()
    tapped: set[str] = set()  # so that a press between two ticks is not lost
    while True:
        keys, done = _events()
        if done:
            return
        for key, down in keys:
            (held.add if down else held.discard)(key)
            tapped |= {key} if down else set()
            paused ^= down and key == "p"
        due += min(clock.tick(_FRAME_RATE) / 1000, _LONGEST_FRAME) * arcade.ticks_per_second * (not paused)
        while due >= 1:
            arcade.tick(held | tapped)
            due, tapped = due - 1, set()
        arcade.draw(_canvas(arcade.width, arcade.height))
        _show(f"playmill: {title}{', paused' * paused}")
