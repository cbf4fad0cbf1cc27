"""The processes that work behind the page. Each has its own GIL, and the server needs no torch."""
