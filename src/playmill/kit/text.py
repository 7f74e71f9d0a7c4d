"""Formatting for a game's error messages and for what its commands print."""

from playmill.errors import quote, suggest
from playmill.utils.formatting import format_columns, format_number, plural

__all__ = ["format_columns", "format_number", "plural", "quote", "suggest"]
