"""Tiny games that each test one ability of a learner."""
