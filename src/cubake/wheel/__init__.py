"""Opens the wheels that a build made, and hands over those that will work on the board."""
