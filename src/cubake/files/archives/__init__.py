"""Reads compressed streams and tar, zip and ar archives, and detects damage in them."""
