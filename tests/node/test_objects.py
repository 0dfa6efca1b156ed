"""The S3 service's objects on disk."""

import pytest

from windthrow.node import layout
from windthrow.node.s3 import objects


@pytest.fixture(autouse=True)
def stored_object(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "OBJECTS", str(tmp_path))
    objects.save_object("acme/model", b"a\nbc", written=5.0, etag="old")


@pytest.mark.parametrize(("action", "offset", "expected"), [("cut", 2, b"a\n"), ("cut", 0, b""), ("flip", 2, b"a\ncc")])
def test_damage_changes_content_and_etag_but_not_mtime(action, offset, expected):
    assert objects.damage_object("acme/model", action, offset)
    metadata, data = objects.load_object("acme/model")
    assert (data, metadata["size"], metadata["written"], "etag" in metadata) == (expected, len(expected), 5.0, False)
    assert (list(objects.pop_changes()), list(objects.pop_changes())) == (["acme/model"], [])


def test_damage_without_effect_returns_false():
    assert not objects.damage_object("acme/model", "cut", 4)
    assert not objects.damage_object("acme/other", "delete", 0)
    assert list(objects.pop_changes()) == []
