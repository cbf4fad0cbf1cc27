"""The commands: parse, call the workflow, print."""
