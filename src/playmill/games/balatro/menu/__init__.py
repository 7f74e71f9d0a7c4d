"""The layout in which the game offers a menu of moves, each with figures that a player could work out."""
