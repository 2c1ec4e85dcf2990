"""Reads the YAML of boards, recipes and images into typed models. Errors name file and line."""
