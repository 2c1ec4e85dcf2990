"""Resolves Debian packages and their sources with this machine's apt."""
