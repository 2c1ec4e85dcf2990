"""Holds files as trees in memory, and reads and writes them as folders and archives.

`tree` defines a tree and is the only writer of tars. `unpacking` and `folders` read trees, and
`saved_image` reads and writes the format of `docker save`. `archives` has the formats themselves.
"""
