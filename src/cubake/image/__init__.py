"""Builds an image from its layers, and finds, compares and prunes builds."""
