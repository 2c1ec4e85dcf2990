"""Sources: resolve, lock, and download into the store. The only step on the network."""
