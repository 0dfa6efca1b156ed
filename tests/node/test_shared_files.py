import os

import pytest
from pydantic import TypeAdapter, ValidationError

from windthrow.cluster import storage
from windthrow.cluster.globs import StoredGlob
from windthrow.node import layout
from windthrow.node.agent import shared_files
from windthrow.node.protocol.requests import StoredFile


@pytest.fixture
def shared_root(tmp_path, monkeypatch):
    (tmp_path / "shared").mkdir()
    monkeypatch.setattr(layout, "SHARED", str(tmp_path / "shared"))
    return tmp_path / "shared"


@pytest.mark.parametrize("action", ["cut", "flip", "delete"])
@pytest.mark.parametrize("path", ["file", "folder/outside"])
def test_symlink_is_not_followed(shared_root, path, action):
    external_file = shared_root.parent / "outside"
    external_file.write_text("whole")
    (shared_root / "file").symlink_to(external_file)
    (shared_root / "folder").symlink_to(shared_root.parent)
    assert (shared_files.damage_file(path, action, 1), shared_files.list_files()) == (False, [])
    assert external_file.read_text() == "whole"


def test_damage_preserves_mtime_and_skips_empty_file(shared_root):
    (shared_root / "model").write_text("whole")
    os.utime(shared_root / "model", (5, 5))
    assert [shared_files.damage_file("model", action, 0) for action in ("cut", "cut", "flip")] == [True, False, False]
    assert shared_files.list_files() == [StoredFile("model", 0, 5)]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [("*", ["m"]), ("**/m", ["m", "a/m", "a/b/m"]), ("a/**", ["a/m", "a/b/m"]), ("*/m", ["a/m"]), ("x/**", [])],
)
def test_single_star_does_not_match_path_separator(glob, expected):
    files = [StoredFile(path, 1, mtime) for mtime, path in enumerate(["a/b/m", "a/m", "m"])]
    assert [file.path for file in storage.find_matches(files, glob)] == expected


@pytest.mark.parametrize("text", ["a/*", "./a//*", "$WINDTHROW_SHARED/a/*", "${WINDTHROW_SHARED}/a/*"])
def test_glob_may_start_with_shared_directory(text):
    assert TypeAdapter(StoredGlob).validate_python(text) == "a/*"


@pytest.mark.parametrize("text", ["/tmp/*", "../work/*", "a/../../b", "~/a", "$HOME/a", "$WINDTHROW_SHARED", "a/"])
def test_glob_outside_shared_directory_or_of_directory_is_rejected(text):
    with pytest.raises(ValidationError, match=r"not inside the shared directory|names a directory"):
        TypeAdapter(StoredGlob).validate_python(text)
