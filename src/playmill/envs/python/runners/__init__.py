"""Runners, each of which steps one env instance and writes the results into a `StepBuffer`.

There is a class for each API: `single` for Gymnasium envs, `vector` for Gymnasium vector envs and `parallel` for
PettingZoo parallel envs. They extend `base.EnvRunner`, and `dispatch` chooses among them.
"""
