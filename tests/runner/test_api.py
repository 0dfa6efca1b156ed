"""The parts of the Python API that need no cluster. tests/backends/test_api.py covers the rest."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import windthrow

RECORD = Path(__file__).parents[1] / "checker/records/format-1/recovered"


def test_result_attributes_match_json_keys():
    command = [sys.executable, "-m", "windthrow", "show", RECORD, "--json"]
    document, result = json.loads(subprocess.check_output(command)), windthrow.load(str(RECORD))
    assert document.keys() == windthrow.Result.model_fields.keys()
    assert (result.verdict, result.dir, result.faults[0].landed) == ("recovered", RECORD, True)
    assert result.recoveries[0].rounds_redone == document["recoveries"][0]["rounds_redone"]
    assert repr(result).startswith(f"<{document['cell']}: recovered: after 1 restart")


@pytest.mark.parametrize(
    ("scenario", "options", "message"),
    [
        ({"workload": {"trainer": "xgboost_ray", "round": 3}}, {}, "workload.round: unknown key 'round'; did you mean"),
        ({"workload": {"script": Path("gone.py")}}, {}, "there is no file 'gone.py'"),
        ({"workload": {"trainer": "xgboost_ray", "params": {"eta": object()}}}, {}, "must be strings, numbers"),
        ("early_stp", {}, "did you mean 'early_stop'"),
        ("early_stop", {"case": "whole"}, "unknown case 'whole'"),
        ("early_stop", {"backend": "dokcer"}, "did you mean 'docker'"),
        ("early_stop", {"repeat": 0}, "repeat must be an integer"),
    ],
)
def test_invalid_input_raises_before_any_run(tmp_path, monkeypatch, scenario, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(windthrow.BadInput, match=message):
        windthrow.run(scenario, **options)
    assert list(tmp_path.glob("results/*/run.json")) == []


def test_import_loads_no_dependencies():
    code = "import sys, windthrow; print('pydantic' in sys.modules, callable(windthrow.run))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False True\n"
