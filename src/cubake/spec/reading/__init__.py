"""Turns YAML files into validated models, and remembers the file and line of each value."""
