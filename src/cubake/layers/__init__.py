"""Makes layers from locked inputs, each under a key that hashes all that went into it."""
