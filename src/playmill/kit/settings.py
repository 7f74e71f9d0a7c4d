"""Building and checking a game's settings, which are a frozen dataclass."""

from playmill.utils.settings import FileName, build_settings, check_range, check_ranges, flag_name

__all__ = ["FileName", "build_settings", "check_range", "check_ranges", "flag_name"]
