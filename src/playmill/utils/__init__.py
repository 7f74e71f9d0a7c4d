"""Files, settings and text. Nothing here imports Numba, so a command that needs no compiled code starts quickly."""
