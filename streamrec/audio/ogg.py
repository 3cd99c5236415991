"""Two faults of Ogg files that FFmpeg takes the wrong way."""

PAGE, HEADER = b"OggS\0", 27
FIRST_PAGE = 0x02  # a flag
VORBIS = b"\x01vorbis"


def ends_inside_a_page(data: bytes) -> bool:
    start = data.rfind(PAGE)
    return start < 0 or len(data) < start + HEADER or len(data) < _extent(data, start)[1]


def without_repeated_headers(data: bytes) -> bytes:
    """Drop the second copy of its Vorbis headers that some taggers leave. Players pass over it."""
    start = 0
    while data.startswith(PAGE, start) and len(data) >= start + HEADER:
        body, end = _extent(data, start)
        if data.startswith(VORBIS, body) and not data[start + 5] & FIRST_PAGE:
            return data[:start] + data[end:]
        if int.from_bytes(data[start + 6 : start + 14], "little", signed=True) > 0:
            break  # the sound has begun
        start = end
    return data


def _extent(data: bytes, start: int) -> tuple[int, int]:
    """Return where a page's body starts and ends."""
    body = start + HEADER + data[start + HEADER - 1]
    return body, body + sum(data[start + HEADER : body])
