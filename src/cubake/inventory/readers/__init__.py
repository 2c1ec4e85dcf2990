"""Recognises and reads each format of archive, for `inventory.read`."""
