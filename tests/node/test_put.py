import stat

import pytest

from windthrow.cluster import agent
from windthrow.node import layout
from windthrow.node.agent import main
from windthrow.node.protocol.requests import PutFiles


@pytest.mark.parametrize("mode", [0o600, 0o644, 0o755], ids=oct)
def test_uploaded_file_keeps_its_permissions(mode, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "WORK", str(tmp_path / "node"))
    (tmp_path / "mine").write_text("text")
    (tmp_path / "mine").chmod(mode)
    main._put_files(PutFiles(list(agent._read_chunks({"a/mine": tmp_path / "mine"}))))
    assert stat.S_IMODE((tmp_path / "node/a/mine").stat().st_mode) == mode
