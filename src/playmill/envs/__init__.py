"""Batches of games behind one interface."""
