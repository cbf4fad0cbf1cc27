"""From presets, files and options to a run's checked settings."""
