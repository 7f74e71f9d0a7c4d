"""Gymnasium and PettingZoo envs as batches.

A worker process imports `worker.py` and what that needs. None of it imports Numba, so workers start quickly.
"""
