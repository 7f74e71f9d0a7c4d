"""N++: a ninja runs and jumps to a switch, and then to the exit."""
