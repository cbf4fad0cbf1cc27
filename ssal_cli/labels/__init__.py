"""Reading answers from files, and matching them to images and classes."""
