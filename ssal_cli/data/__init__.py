"""Decoded images, augmented views and cached features, as tensors."""
