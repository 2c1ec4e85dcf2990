"""Judges a target by the policy and the recorded decisions, and gates what may be sent."""
