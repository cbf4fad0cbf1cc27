"""A project's state on disk. Nothing here imports torch."""
