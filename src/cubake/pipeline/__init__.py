"""The steps of each command, put in order."""
