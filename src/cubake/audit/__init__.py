"""Works out whether a target will run on a board's GPU, from its inventory alone."""
