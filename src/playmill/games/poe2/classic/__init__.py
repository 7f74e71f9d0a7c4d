"""The classic layout and the rewards v1 to v4: a hand-shaped design, kept to show what shaping does."""
