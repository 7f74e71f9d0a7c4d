"""Converts between Gymnasium's spaces and playmill's rows of numbers, for Python envs and their policies.

- `leaves`: a nested space as a flat list of leaves, and as JSON.
- `codecs`: observations to rows, rows to actions, and masks.
- `layouts`: the observation fields and action parts that networks are built from. Only this module imports Numba.
"""
