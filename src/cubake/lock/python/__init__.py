"""Chooses the Python packages of an image, and says what it chose."""
