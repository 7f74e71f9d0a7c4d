"""Caching what a game takes long to compute, such as generated levels or an exact solution, in the user's cache."""

from playmill.utils.disk_cache import cached_arrays, cached_bytes

__all__ = ["cached_arrays", "cached_bytes"]
