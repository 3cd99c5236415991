"""Spotting a file that ends early, in the formats where FFmpeg just plays what is there."""

import re
import struct

from streamrec.audio.ogg import ends_inside_a_page

UNKNOWN_SIZE = 0x7FFF0000  # from here up, a WAV header was written before the length was known
SLACK = 0.99


def is_cut_short(data: bytes) -> bool:
    if data.startswith(b"RIFF"):
        return len(data) < SLACK * int.from_bytes(data[4:8], "little") < SLACK * UNKNOWN_SIZE
    if data.startswith(b"OggS"):
        return ends_inside_a_page(data)
    if data.startswith(b"ftyp", 4):
        return _ends_inside_its_media(data)
    return len(data) < SLACK * _mp3_size(data)


def _ends_inside_its_media(data: bytes) -> bool:
    """An MP4 file is a row of boxes, each starting with its size and its name."""
    end, name = 0, b""
    while end + 16 <= len(data):
        size, name, long_size = struct.unpack_from(">I4sQ", data, end)
        if (size := long_size if size == 1 else size) < 8:  # it runs to the end of the file
            return False
        end += size
    return name == b"mdat" and len(data) < SLACK * end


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
