"""Audited CUDA images and bundles for NVIDIA's Arm boards."""
