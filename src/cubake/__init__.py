"""Builds audited CUDA images and bundles for NVIDIA's Arm boards. See `cubake.api`."""
