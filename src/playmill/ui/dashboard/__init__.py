"""Shows the progress of training: as a live panel on a terminal, and as plain lines anywhere else."""

from typing import TextIO

from playmill.training.callback import Display
from playmill.ui.dashboard.plain import PlainDashboard


def make_dashboard(stream: TextIO) -> Display:
    """Return a callback that shows training by writing to `stream`, in the form that suits it."""
    if not stream.isatty():
        return PlainDashboard(stream)

    # Imported here, because rich takes about 30 ms to import and only a terminal needs it.
    from rich.console import Console

    from playmill.ui.dashboard.live import LiveDashboard

    console = Console(file=stream, markup=False, highlight=False)
    return PlainDashboard(stream) if console.is_dumb_terminal else LiveDashboard(console)
