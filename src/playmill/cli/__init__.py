"""The command line, which turns arguments into settings, calls the public functions and prints their results."""
