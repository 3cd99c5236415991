"""Logging to standard error."""

import logging


def start_logging() -> None:
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("streamrec").setLevel(logging.INFO)
    # These report every retry as an error. What matters reaches us as an exception.
    for library in ("aiokafka", "asyncio", "faust", "jgo", "mode"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
