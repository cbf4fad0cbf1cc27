"""Copied next to an exported model, and never imported by ssal."""
