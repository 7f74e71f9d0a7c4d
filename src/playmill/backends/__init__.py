"""Running and differentiating a network."""
