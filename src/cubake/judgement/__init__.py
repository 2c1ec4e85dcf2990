"""Judges a target by the policy and the recorded decisions, and gates what may be sent.

`target` reviews, `decisions` records a sign-off or a VEX statement, and `gate` refuses.
"""
