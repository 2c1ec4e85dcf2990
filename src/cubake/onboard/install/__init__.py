"""Installs a bundle, runs its services, and rolls it back."""
