"""Reads SBOMs and VEX files, whoever wrote them, and makes a bill of what an SBOM states."""
