import pytest
from packaging.version import Version

from windthrow.common.versions import UNRELEASED, get_version, is_older_than

URL = "git+https://example.invalid/xgboost@v1.2"


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ({"xgboost": "2.1.4"}, Version("2.1.4")),
        ({"xgboost-cpu": "2.1.4"}, Version("2.1.4")),
        ({"xgboost": "3.0.0.dev0+cuda"}, Version("3.0.0")),
        ({"xgboost": URL}, UNRELEASED),
        ({"xgboost-ray": "0.1.19"}, None),
    ],
)
def test_get_version_reads_aliases_prereleases_and_urls(versions, expected):
    assert get_version(versions, "xgboost") == expected


@pytest.mark.parametrize(
    ("text", "expected"), [("2.9.3", True), ("2.10", False), ("2.10.0rc1", False), ("2024.1", False), (URL, False)]
)
def test_is_older_than_compares_numerically(text, expected):
    assert is_older_than({"xgboost": text}, "xgboost", "2.10") is expected


def test_an_absent_package_is_not_older():
    assert not is_older_than({}, "xgboost", "2.10")
