"""Files in folders, in archives and under compression."""

import gzip
import tarfile
from compression import zstd

import pytest

from streamrec.errors import StreamrecError
from support.importing import (
    EXPECTED,
    EXPORTS,
    imported,
    zipped,
)


def tarred(path, compression, folder):
    with tarfile.open(path, f"w:{compression}") as archive:
        archive.add(folder, ".")
    return path


@pytest.mark.parametrize("sample", EXPORTS, ids=lambda path: path.name)
def test_each_sample_is_known_by_content_however_it_is_packed(sample, write, tmp_path):
    content = sample.read_bytes()
    for path in (
        write(content),
        write(gzip.compress(content), "packed"),
        write(zstd.compress(content), "packed.zst"),
        zipped(tmp_path / "archive", {"inner/a": gzip.compress(content), "__MACOSX/._a": "\0"}),
        write(content, "folder/deep/a").parents[1],
        *(
            tarred(tmp_path / f"t{kind}", kind, tmp_path / "folder")
            for kind in ("", "gz", "bz2", "xz", "zst")
        ),
        write(content.decode("utf-8-sig").replace("\n", "\r\n"), "windows", "utf-16"),
    ):
        assert imported(path, user="ana").songs == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"PK\3\4 and no more", "damaged"),
        (gzip.compress(b"user,track\n" * 999)[:-12], "can't be read"),
        (zstd.compress(b"user,track\n" * 999)[:-4], "can't be read"),
        (b"\x28\xb5\x2f\xfd and no more", "can't be read"),
        (b"\xfd7zXZ and no more", "can't be read"),
        (bytes(257) + b"ustar" + bytes(250), "can't be read"),
        (b"PAR1 and no more", "Parquet"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text, a table or audio"),
        (b'// mine\n[\n {\n  "a": 1\n }\n]', "line 1: the line is not valid JSON"),
        (b'[{"a": 1', "line 1: the JSON is not valid"),
        (b"Dear diary, nothing today.\n", "--map"),
    ],
)
def test_a_useless_file_is_refused_with_the_cause(write, content, cause):
    with pytest.raises(StreamrecError, match=cause):
        imported(write(content), user="u")
