"""Works out the bill of materials of an inventory, writes it, and compares two."""
