"""Uploads releases to Hugging Face, ModelScope and OCI registries, and downloads them again."""
