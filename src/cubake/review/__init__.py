"""Decides whether a bill of materials may be passed on, and writes the notice and the review."""
