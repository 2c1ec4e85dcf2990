"""Will it run on that board's GPU? Pure functions from an inventory and a board to findings."""
