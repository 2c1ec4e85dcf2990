"""Predicts which driver, GPU code and NVIDIA libraries a board would use."""
