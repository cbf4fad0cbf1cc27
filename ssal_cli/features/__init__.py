"""Each encoder's features of a project's images."""
