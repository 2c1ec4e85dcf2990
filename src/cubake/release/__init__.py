"""Writes and reads a release: one folder with the layers, the evidence about them, and checksums.

Other packages use `make` for a new one, `folder` to verify one, `latest` to find one, `shipped` to
read one, `receipts` for where it has run, and `thin.restore` to fill one.
"""
