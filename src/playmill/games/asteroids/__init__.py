"""Asteroids, in which the agent is an enemy that hunts the player."""
