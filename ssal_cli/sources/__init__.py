"""Readers for everything that `init` accepts. Nothing here imports torch."""
