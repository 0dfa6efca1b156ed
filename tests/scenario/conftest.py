import textwrap

import pytest

from windthrow.common.errors import InputError
from windthrow.scenario import cells


@pytest.fixture
def write_scenario(tmp_path):
    (tmp_path / "train.py").touch()

    def write_file(text):
        path = tmp_path / "s.yaml"
        path.write_bytes(textwrap.dedent(text).lstrip("\n").encode() if isinstance(text, str) else text)
        return path

    return write_file


@pytest.fixture
def load_scenario(write_scenario):
    return lambda text, *overrides: cells.load_cells(write_scenario(text), *overrides)


@pytest.fixture
def get_error(load_scenario):
    def load_invalid(text):
        with pytest.raises(InputError) as excinfo:
            load_scenario(text)
        return str(excinfo.value).rpartition("/s.yaml")[2] if "\n" not in str(excinfo.value) else str(excinfo.value)

    return load_invalid
