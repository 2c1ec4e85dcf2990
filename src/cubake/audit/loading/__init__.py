"""Predicts which files the loader and Python would load."""
