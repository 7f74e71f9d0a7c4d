"""The compiler behind `playmill.kit`: it turns Python into machine code with Numba, caches that, and runs it.

Start with `compiler.py` for the decorators, `cache.py` for how a function becomes an address that can be called, and
`jobs.py` for running one on all cores. Games do not import this package; `playmill.kit` offers what they need.
"""
