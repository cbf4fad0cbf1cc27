"""Decoded images and their augmented views, as tensors."""
