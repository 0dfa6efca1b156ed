"""Requirements files are interpreted as uv interprets them."""

import pytest


@pytest.fixture(autouse=True)
def packages(public_index):
    for name in ("lib", "below", "other"):
        for version in "123":
            public_index.add_release(name, version, dependencies=["below"] if name == "lib" else [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"-r pins.txt", {"lib": "1"}),
        (b"-c pins.txt", {"lib": "1"}),
        (b"lib == 2", {"lib": "2"}),
        (b"below<3", {"below": "2"}),
        ("lib==2\r\n".encode("utf-16"), {"lib": "2"}),
        (b"other==1", {"other": "1"}),
    ],
)
def test_project_pins_apply_in_every_syntax(resolve, write_application, tmp_path, text, expected):
    (tmp_path / "pins.txt").write_text("lib==1\n")
    (tmp_path / "requirements.txt").write_bytes(text)
    assert resolve(write_application("lib")).versions == {"lib": "3", "below": "3"} | expected


@pytest.mark.parametrize("key", ["requirements", "project"])
def test_edit_to_an_empty_included_file_invalidates_the_resolution(resolve, write_application, tmp_path, key):
    stack = write_application() if key == "project" else {"requirements": "requirements.txt"}
    (tmp_path / "mes règles").mkdir()
    (tmp_path / "requirements.txt").write_text("lib\n-r mes règles/more.txt\n", "utf-16")
    (tmp_path / "mes règles/more.txt").write_text("--constraint=../bounds.txt\n", "utf-8")
    for constraint, expected in (("", "3"), ("below<2", "1")):
        (tmp_path / "bounds.txt").write_text(constraint)
        assert resolve(stack).versions["below"] == expected


def test_cached_resolution_keeps_its_versions_without_running_uv(resolve, public_index, tmp_path, monkeypatch):
    (tmp_path / "requirements.txt").write_text("lib\n")
    first_lock = resolve({"requirements": "requirements.txt"}, "other")
    public_index.add_release("lib", "4")
    with monkeypatch.context() as patch:
        patch.delattr("subprocess.Popen")
        assert resolve({"requirements": "requirements.txt"}, "other") == first_lock
    assert resolve({"requirements": "requirements.txt"}, "other", refresh=True).versions["lib"] == "4"
