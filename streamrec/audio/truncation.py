"""Detecting a truncated file, in the formats where FFmpeg just plays what is there."""

import re
import struct

from streamrec.audio.ogg import ends_inside_a_page

UNKNOWN_SIZE = 0x7FFF0000  # from here up, a WAV header was written before the length was known
MIN_FRACTION = 0.99  # of its declared size, that a whole file has
XING_HEADER = re.compile(rb"\xff.{12,37}(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", re.S)


def is_truncated(data: bytes) -> bool:
    if data.startswith(b"RIFF"):
        size = int.from_bytes(data[4:8], "little")
        return size < UNKNOWN_SIZE and len(data) < MIN_FRACTION * size
    if data.startswith(b"OggS"):
        return ends_inside_a_page(data)
    if data.startswith(b"ftyp", 4):
        return _mp4_ends_inside_mdat(data)
    return len(data) < MIN_FRACTION * _declared_mp3_size(data)


def _mp4_ends_inside_mdat(data: bytes) -> bool:
    """An MP4 file is a sequence of boxes, each starting with its size and its name."""
    end, name = 0, b""
    while end + 16 <= len(data):
        size, name, long_size = struct.unpack_from(">I4sQ", data, end)
        if (size := long_size if size == 1 else size) < 8:  # it runs to the end of the file
            return False
        end += size
    return name == b"mdat" and len(data) < MIN_FRACTION * end


def _declared_mp3_size(data: bytes) -> int:
    """Return the size that an MP3's first frame declares, or 0."""
    start = 0
    if data.startswith(b"ID3"):  # a tag, whose size has seven bits to the byte
        start = 10 + sum(byte << (21 - 7 * index) for index, byte in enumerate(data[6:10]))
    return start + int.from_bytes(header[1]) if (header := XING_HEADER.match(data, start)) else 0
