"""Builds audited CUDA images and bundles for NVIDIA's Arm boards. See `cubake.api`."""

import sys

from cubake._old_names import OldNameFinder

sys.meta_path.insert(0, OldNameFinder())
