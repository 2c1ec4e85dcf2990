"""Has one short function for each command."""
