import pytest

from windthrow.node.agent import dumps, logs
from windthrow.node.secrecy import KnownSecrets


def test_long_title_is_truncated_at_word_boundary():
    prefix = "python " + "x" * 185
    assert dumps.truncate_title(f"{prefix} PlumtreeKettle") == f"{prefix} …"


@pytest.mark.parametrize("prefix", ["Plum", "PlumtreeKet"])
def test_secret_prefix_in_truncated_title_is_redacted(prefix, monkeypatch):
    monkeypatch.setattr(logs, "_secrets", KnownSecrets(["PlumtreeKettle"]))
    assert dumps.truncate_title(f"worker as {prefix}") == "worker as [secret]"
