"""Writes a bill as CycloneDX, SPDX and BSI's form, and reads and validates such documents."""
