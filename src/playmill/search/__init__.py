"""Search over snapshots of any compiled game."""
