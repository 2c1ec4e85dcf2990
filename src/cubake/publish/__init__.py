"""Releases on Hugging Face, ModelScope and OCI registries: there, and back."""
