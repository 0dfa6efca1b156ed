"""An index outage is a harness error, not a resolution error."""

import pytest

from windthrow import stacks
from windthrow.common.errors import HarnessError
from windthrow.stacks import releases


@pytest.mark.parametrize("outage", [401, 403, 503, "refused"])
def test_outage_is_a_harness_error_in_every_uv_call(resolve, public_index, tmp_path, outage):
    public_index.add_release("lib", "1")
    lock = resolve({"packages": ["lib"]})
    (tmp_path / "requirements.txt").write_text("lib\n")
    (tmp_path / "pyproject.toml").write_text('[build-system]\nrequires = ["lib"]\nbuild-backend = "lib"\n')
    public_index.outage_status = outage
    if outage == "refused":
        public_index.stop()
    for operation in (
        lambda: resolve({"packages": ["lib"]}, refresh=True),
        lambda: resolve({"packages": ["lib"]}, "lib==2"),
        lambda: resolve({"requirements": "requirements.txt"}),
        lambda: resolve({"project": "."}),
        lambda: releases.find_newest("lib", "", lock),
        lambda: stacks.export_packages(lock, print),
    ):
        with pytest.raises(HarnessError, match="is unavailable"):
            operation()
    assert resolve({"packages": ["lib"]}) == lock


def test_a_package_that_a_healthy_index_lacks_is_unresolvable(resolve, public_index):
    with pytest.raises(stacks.ResolutionError, match="absent"):
        resolve({"packages": ["absent"]})


def test_matrix_exits_3_in_an_outage_and_accept_keeps_the_baseline(windthrow, resolve, public_index, tmp_path):
    (tmp_path / "job.py").touch()
    (tmp_path / "s.yaml").write_text(
        "stack: {packages: [ray]}\nworkload: {script: job.py}\naxes: {packages.ray: [2.9.3]}\n"
    )
    baseline = 'format = 1\n[cells."s/default[packages.ray=2.9.3]"]\nverdict = "passed"\n'
    (tmp_path / "baseline.toml").write_text(baseline)
    public_index.outage_status = 401
    result = windthrow("matrix", "s.yaml", "-j", "1", cwd=tmp_path)
    assert (result.cli_exit_code, "1 no answer" in result.stdout_text) == (3, True), result
    assert windthrow("accept", cwd=tmp_path).cli_exit_code == 3
    assert (tmp_path / "baseline.toml").read_text() == baseline
