"""Levels in stages. One is a function of its name alone, and is used only once search has finished it."""
