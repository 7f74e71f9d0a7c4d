"""The least expected cost of a goal, by policy iteration over every ring that the rules can tell apart."""
