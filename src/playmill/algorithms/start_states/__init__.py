"""Where the next episode starts: in which stage, on which level, or at which point of a demonstration.

`protocol.py` defines `StartStates`, which `Curriculum`, `LevelReplay` and `DemonstrationStarts` implement.
"""
