# Written by `cubake lock`. Do not edit.
{format: 1, spec: 1a485a706d521253c5787b5c3ab05e00ba68f6502e64a72609da273ad9268320}
