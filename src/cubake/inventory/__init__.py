"""What is in a layer, archive, wheel or folder. `read` makes an `Inventory`, which is pure data."""
