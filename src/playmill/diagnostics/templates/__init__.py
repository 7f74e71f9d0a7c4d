"""What `playmill new` writes: one maze, as a compiled game and as a Gymnasium env."""
