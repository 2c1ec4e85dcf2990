"""Reads and writes what people have decided: sign-offs, VEX statements and known findings."""
