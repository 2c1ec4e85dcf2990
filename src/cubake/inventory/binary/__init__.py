"""Reads the facts of ELF, PE and CUDA binaries, without running them."""
