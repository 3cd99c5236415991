from functools import partial

import pytest

from support.importing import write_file


@pytest.fixture
def write(tmp_path):
    return partial(write_file, tmp_path)
