"""Makes layers from locked sources, and stacks them into an image."""
