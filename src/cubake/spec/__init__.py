"""Boards, recipes and images: YAML read into typed models, with errors that name file and line."""
