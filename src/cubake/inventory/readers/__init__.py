"""Makes the inventory of each form of target: a path, an archive, an image or a release."""
