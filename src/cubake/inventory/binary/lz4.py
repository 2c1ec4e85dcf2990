"""Unpacks LZ4 blocks, which nvcc uses for GPU code before CUDA 13, and later on request."""

from cubake.files.archives.content import DamageError

_SHORTEST_MATCH = 4


def unpack(block: bytes, limit: int) -> bytes:
    """The first `limit` bytes of what the block holds."""
    output = bytearray()
    at = 0
    try:
        while at < len(block) and len(output) < limit:
            token = block[at]
            literals, at = _length(block, at + 1, token >> 4)
            output += block[at : at + literals]
            at += literals
            if at >= len(block):
                break
            distance = block[at] | block[at + 1] << 8
            length, at = _length(block, at + 2, token & 15)
            if not 0 < distance <= len(output):
                raise IndexError
            length = min(length + _SHORTEST_MATCH, limit)
            start = len(output) - distance
            output += (output[start : start + length] * (length // distance + 1))[:length]
    except IndexError:
        raise DamageError("its GPU code does not decompress") from None
    return bytes(output[:limit])


def _length(block: bytes, at: int, length: int) -> tuple[int, int]:
    more = length == 15
    while more:
        length += block[at]
        more = block[at] == 255
        at += 1
    return length, at
