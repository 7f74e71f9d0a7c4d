"""`playmill check`: plays a game at random, and says in plain words what is wrong with it."""
