"""Holds files as trees in memory, and reads and writes them as folders and archives."""
