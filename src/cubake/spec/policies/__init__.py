"""Defines the licence policy, a company's policy and a sign-off."""
