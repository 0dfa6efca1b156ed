"""The probe treats a LightGBM model as loadable only if the library would load all of it."""

import sys
from types import SimpleNamespace

import pytest

from windthrow.node.probe import libraries

MODEL = (
    b"tree\nversion=v4\n\nTree=0\nnum_leaves=1\n\nend of trees\n\nfeature_importances:\n\n"
    b'parameters:\n[boosting: gbdt]\n\nend of parameters\n\npandas_categorical:[["x", "y"]]\n'
)


def test_truncated_model_is_rejected_before_loading(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", SimpleNamespace(Booster=lambda model_str: model_str))
    reader = libraries.get_library("lightgbm").reader
    assert "Tree=0" in reader.load(MODEL + b"the rest of a pickle")
    for length in range(len(MODEL)):
        with pytest.raises(ValueError, match="truncated"):
            reader.load(MODEL[:length])
