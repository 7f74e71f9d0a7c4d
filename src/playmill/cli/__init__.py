"""The command line: turns arguments into settings, calls the library and prints."""
