"""Bringing images into a project, and keeping up with their files."""
