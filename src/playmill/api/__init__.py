"""The public functions, which `playmill` exports."""
