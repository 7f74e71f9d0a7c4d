"""`python -m playmill` is the `playmill` command."""

import sys

from playmill.cli.main import program

sys.exit(program())
