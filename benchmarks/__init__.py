"""Speed and memory, beside the peers. docs/speed.md describes the method."""
