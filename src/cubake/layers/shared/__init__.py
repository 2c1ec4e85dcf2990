"""Shares costly layers and the compiler cache between machines, as signed entries."""
