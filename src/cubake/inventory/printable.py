"""A target's names are somebody else's text, and must not steer the terminal."""


def printable(text: str) -> str:
    """One line, with each control character spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
