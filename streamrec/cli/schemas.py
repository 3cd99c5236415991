"""`schemas`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from streamrec.cli.common.options import Broker, Prefix
from streamrec.errors import StreamrecError
from streamrec.settings import load_settings


def schemas(
    folder: Annotated[Path, Argument(help="Where to write them.")],
    broker: Broker = None,
    prefix: Prefix = None,
) -> None:
    """Write the messages' JSON Schemas, and the AsyncAPI and OpenAPI files."""
    from streamrec.messages.schemas import STRUCTS, schema
    from streamrec.worker.asyncapi import asyncapi
    from streamrec.worker.web.openapi import openapi

    files = {name: schema(name) for name in STRUCTS}
    files["asyncapi"] = asyncapi(load_settings(broker=broker, prefix=prefix))
    files["openapi"] = openapi()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / f"{name}.json").write_text(json.dumps(content, indent=2) + "\n")
    except OSError as error:
        raise StreamrecError(
            f"{folder} can't be written to ({error.strerror}). Choose another folder."
        ) from None
    print(f"Wrote {len(files)} files to {folder}.")
