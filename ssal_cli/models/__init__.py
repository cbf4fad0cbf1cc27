"""Backbones and the classifier built on them."""
