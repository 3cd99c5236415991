"""The bytes behind an `audio` or `clip` field."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

import fsspec

from streamrec.audio.decoding import bad_audio
from streamrec.messages.replies import RequestError
from streamrec.messages.values import AudioSource

MAX_FILE_BYTES = 2 << 30
OUTSIDE_ROOT = "`uri` is outside the audio root"


def read_source(source: AudioSource, root: str | None) -> bytes:
    """Return the data, or the content of a `uri` that lies under `root`."""
    if source.uri is None:
        return source.data or b""
    if root is None:
        raise bad_audio("a `uri` needs the `audio_root` setting; send `data` instead")
    try:
        if "://" in root and not root.startswith("file://"):
            return _read_url(source.uri, root.rstrip("/") + "/")
        return _read_path(source.uri, Path(_path_of(root)).resolve())
    except (OSError, ValueError) as error:
        raise bad_audio(f"`uri` can't be read ({type(error).__name__})") from None


def _path_of(uri: str) -> str:
    return unquote(urlsplit(uri).path) if uri.startswith("file://") else uri


def _read_path(uri: str, root: Path) -> bytes:
    path = (root / _path_of(uri)).resolve()
    if "://" in _path_of(uri) or not path.is_relative_to(root):
        raise bad_audio(OUTSIDE_ROOT)
    if not path.is_file():
        raise bad_audio("`uri` names no file under the audio root")
    check_size(path.stat().st_size)
    return path.read_bytes()


def _read_url(uri: str, root: str) -> bytes:
    url = uri if "://" in uri else root + uri
    if not url.startswith(root) or ".." in unquote(url).replace("\\", "/").split("/"):
        raise bad_audio(OUTSIDE_ROOT)
    # A redirect could lead anywhere.
    options = {"allow_redirects": False} if url.startswith(("http://", "https://")) else {}
    files, path = fsspec.url_to_fs(url, **options)
    with files.open(path, "rb", block_size=0 if options else None) as file:
        data = bytearray()
        while piece := file.read(1 << 22):
            data += piece
            check_size(len(data))
    return bytes(data)


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise RequestError("too_large", f"the file is larger than {MAX_FILE_BYTES >> 30} GB")
