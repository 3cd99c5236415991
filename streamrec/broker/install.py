"""Getting Apache Kafka's jars and a Java to run them, once."""

import hashlib
import logging
import shutil
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from streamrec.errors import StreamrecError

VERSION = "4.4.0"
LOGGER = "org.slf4j:slf4j-api:2.0.20+org.slf4j:slf4j-simple:2.0.20"  # Kafka alone brings API 1.7
ARTIFACTS = f"org.apache.kafka:kafka_2.13:{VERSION}+{LOGGER}"
MIN_JAVA, FETCHED_JAVA = 17, 25

log = logging.getLogger(__name__)


def kafka_jars() -> list[Path]:
    """Return the class path, fetching it from Maven Central the first time."""
    listing = files().joinpath("kafka_jars.sha256").read_text()
    checksums = {name: digest for digest, name in map(str.split, listing.splitlines())}
    folder = user_cache_path("streamrec", ensure_exists=True) / f"kafka-{VERSION}"
    with FileLock(f"{folder}.lock"):
        if any(_sha256(folder / name) != digest for name, digest in checksums.items()):
            _fetch(folder, checksums)
    return [folder / name for name in checksums]


def java() -> Path:
    """Return the installed Java if it can run Kafka. Otherwise fetch Azul's build, once."""
    from jgo.util.java import JavaLocator, JavaSource

    with suppress(RuntimeError):  # there is none, or it is too old or doesn't run
        return Path(JavaLocator(JavaSource.SYSTEM, MIN_JAVA).locate())
    try:
        return Path(JavaLocator(JavaSource.DOWNLOAD, FETCHED_JAVA).locate())
    except Exception as error:
        raise StreamrecError(
            f"Kafka needs Java {MIN_JAVA}+, and none could be found or fetched ({_brief(error)}). "
            "Install it: `apt install default-jre-headless`, or `brew install openjdk`."
        ) from None


def _fetch(folder: Path, checksums: dict[str, str]) -> None:
    import jgo

    log.info("fetching Apache Kafka %s (42 MB), once", VERSION)
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            jars = {jar.name: jar for jar in jgo.build(ARTIFACTS, cache_dir=Path(scratch)).all_jars}
        except Exception as error:
            raise StreamrecError(
                f"Apache Kafka could not be fetched from Maven Central ({_brief(error)}). "
                "Check the network and try again, or name your own broker with --broker."
            ) from None
        for name, digest in checksums.items():
            if name not in jars or _sha256(jars[name]) != digest:
                raise StreamrecError(
                    f"the download of {name} doesn't match its checksum. "
                    "Delete it from the Maven cache (~/.m2/repository) and try again."
                )
            shutil.copyfile(jars[name], folder / name)


def _sha256(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:160]}"
