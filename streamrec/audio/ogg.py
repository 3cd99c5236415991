"""Ogg pages, for two faults that FFmpeg mishandles: truncation and repeated headers."""

PAGE_MAGIC, HEADER_BYTES = b"OggS\0", 27
FIRST_PAGE_FLAG = 0x02
VORBIS_MAGIC = b"\x01vorbis"


def ends_inside_a_page(data: bytes) -> bool:
    start = data.rfind(PAGE_MAGIC)
    return start < 0 or len(data) < start + HEADER_BYTES or len(data) < _page_body(data, start)[1]


def without_repeated_headers(data: bytes) -> bytes:
    """Drop the second copy of its Vorbis headers that some taggers leave. Players skip it."""
    start = 0
    while data.startswith(PAGE_MAGIC, start) and len(data) >= start + HEADER_BYTES:
        body, end = _page_body(data, start)
        if data.startswith(VORBIS_MAGIC, body) and not data[start + 5] & FIRST_PAGE_FLAG:
            return data[:start] + data[end:]
        if int.from_bytes(data[start + 6 : start + 14], "little", signed=True) > 0:
            break  # a positive granule position: the headers are over
        start = end
    return data


def _page_body(data: bytes, start: int) -> tuple[int, int]:
    """Return where a page's body starts and ends."""
    body = start + HEADER_BYTES + data[start + HEADER_BYTES - 1]
    return body, body + sum(data[start + HEADER_BYTES : body])
