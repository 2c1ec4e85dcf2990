"""Works out the bill of materials of an inventory, writes it, and compares two.

`collect.bill_of` makes a `bill.Bill`, `formats` write it, and `diff` compares two.
"""
