"""Spotting a file that ends early, in the formats where FFmpeg just plays what is there."""

import re

from streamrec.audio.ogg import ends_inside_a_page

UNKNOWN_SIZE = 0x7FFF0000  # from here up, a WAV header was written before the length was known
SLACK = 0.99


def is_cut_short(data: bytes) -> bool:
    if data.startswith(b"RIFF"):
        return len(data) < SLACK * int.from_bytes(data[4:8], "little") < SLACK * UNKNOWN_SIZE
    if data.startswith(b"OggS"):
        return ends_inside_a_page(data)
    return len(data) < SLACK * _mp3_size(data)


def _mp3_size(data: bytes) -> int:
    """Return the size that an MP3's first frame declares, or 0."""
    start = 0
    if data.startswith(b"ID3"):  # a tag, whose size has seven bits to the byte
        start = 10 + sum(
            byte << shift for byte, shift in zip(data[6:10], (21, 14, 7, 0), strict=False)
        )
    header = re.match(
        rb"\xff.{12,37}(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})",
        data[start : start + 64],
        re.S,
    )
    return start + int.from_bytes(header[1]) if header else 0
