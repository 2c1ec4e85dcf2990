"""From locked sources to layers, and from layers to an image."""
