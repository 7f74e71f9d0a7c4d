"""The built-in games, the presets and the templates for new ones."""
