"""The public functions, which `playmill` exports.

Each command of the command line calls one of them. The function's keyword arguments become the command's flags, and
the `Args:` section of its docstring their help, so that text must suit both kinds of reader.
"""
