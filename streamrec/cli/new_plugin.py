"""`new-plugin`."""

import re
from pathlib import Path
from string import Template
from typing import Annotated

from typer import Argument

from streamrec.errors import StreamrecError

TEMPLATES = Path(__file__).with_name("plugin_template")
# It must serve as a recommender's, a package's and a class's name.
NAME = re.compile(r"(?=.{1,64}$)[a-z][a-z0-9]*([_-][a-z0-9]+)*")
RESERVED = ("blend", "plugins")  # the built-ins' package is streamrec_plugins


def new_plugin(
    name: Annotated[str, Argument(help="The recommender's name, such as deep-cuts.")],
) -> None:
    """Write a working plugin package, with tests, into a new folder."""
    from importlib.metadata import entry_points

    if not NAME.fullmatch(name):
        raise StreamrecError(
            f"{name!r} can't name a plugin. Use up to 64 lower-case letters, digits and single "
            "hyphens, starting with a letter, such as deep-cuts."
        )
    if name in (*RESERVED, *entry_points(group="streamrec").names):
        raise StreamrecError(f"the name {name} is taken. Choose another.")
    words = re.split("[_-]", name)
    module, kind = "_".join(["streamrec", *words]), "".join(map(str.title, words)) + "Recommender"
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "plugin.py": f"{module}.py",
        "test.py": f"test_{module}.py",
    }
    try:
        Path(name).mkdir()
        for template, file in files.items():
            text = Template((TEMPLATES / f"{template}.txt").read_text())
            Path(name, file).write_text(text.substitute(name=name, module=module, kind=kind))
    except OSError as error:
        raise StreamrecError(
            f"./{name} can't be made ({error.strerror}). Choose another name or folder."
        ) from None
    print(f"Wrote {name}/{module}.py, with its package and tests. Next:")
    print(f"  cd {name} && pip install -e '.[test]' && pytest")
