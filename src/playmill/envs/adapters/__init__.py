"""Compiled games as Gymnasium envs, for other trainers."""
