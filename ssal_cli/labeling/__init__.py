"""Labels that come from people."""
