"""What is in a target and whether it may be passed on: pure functions of inventory and policy."""
