"""How a level looks. `renderer` draws a whole state, with the parts that the other modules draw."""
