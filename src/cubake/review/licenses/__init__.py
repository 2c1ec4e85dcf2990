"""Judges each component's licences against the policies."""
