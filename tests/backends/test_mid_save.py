"""The effect of a kill during a save on the writer and its files."""

import uuid

import pytest

from windthrow.common.programs import moto
from windthrow.engines.services.s3 import S3Server
from windthrow.faults.base import FaultContext, FaultMissedError, Process, Progress
from windthrow.faults.kill import Kill
from windthrow.node import layout
from windthrow.node.protocol.reports import Gates, Saving
from windthrow.node.protocol.requests import ConfigureJob, ListObjects, OpenProbeGate, Spawn, Wait
from windthrow.stacks.lock import get_platform_options

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("mid-save")]

TRAIN_PRELUDE = """
import os, pickle, shutil, numpy, {library}
os.chdir(os.environ["WINDTHROW_SHARED"]); os.mkdir("{name}"); os.chdir("{name}")
rows = numpy.random.default_rng(0).random((500, 5))
"""
MODELS = {
    "xgboost": "model = xgboost.train({'nthread': 1}, xgboost.DMatrix(rows, rows[:, 0]), 20)",
    "lightgbm": "model = lightgbm.train({'num_threads': 1, 'verbose': -1}, lightgbm.Dataset(rows, rows[:, 0]), 20)",
}
ATOMIC_SAVE = """
with open("partial", "wb") as file:
    pickle.dump(model, file)
    file.flush()
    os.replace("partial", "model.json")
"""
SAVE_WITH_NOTES = """
data = model.save_raw()
with open("log", "a") as log, open("notes", "w") as notes:
    print("saving " * 9999, file=log), print("20 rounds", file=notes)
open("model.json", "wb").write(data)
"""
UPLOAD = """
import pyarrow.fs
store, root = pyarrow.fs.FileSystem.from_uri(os.environ["WINDTHROW_BUCKET"])
model.save_model("/tmp/model.json")
pyarrow.fs.copy_files("/tmp/model.json", f"{root}/model.json", destination_filesystem=store)
"""


@pytest.fixture(scope="module")
def nodes(start_nodes, lock):
    packages = moto.install_moto(get_platform_options(lock.python, lock.architecture), print)
    nodes = start_nodes(mounts={layout.S3_SERVER: packages}, services=[S3Server([], {})], workers=1)
    nodes.cluster.start_services()
    return nodes


def kill_during_save(nodes, library, code, fraction="25%", **target):
    """Return the evidence, the writer's exit status, and the size of each remaining file."""
    name, agent = uuid.uuid4().hex, nodes.cluster.get_agent("worker-0")
    nodes.cluster.set_watch(ConfigureJob(Gates([], [Saving.kind]), [], []))
    script = f"{TRAIN_PRELUDE.format(library=library, name=name)}{MODELS[library]}\n{code}\nos.mkdir('went on')"
    pid = agent.call(Spawn(name, ["python", "-c", script]))
    saving_event = nodes.wait_for_event(lambda event: isinstance(event, Saving) and event.pid == pid)
    progress = Progress(process=Process("worker-0", pid), model_size=saving_event.size)
    fault = Kill(kind="kill", at={"phase": "save", "written": fraction}, **target)
    with fault.inject(FaultContext(name, nodes.cluster, {0: Process("worker-0", 1)}, None, progress)) as get_evidence:
        assert get_evidence() is None
        agent.call(OpenProbeGate(saving_event.gate))
        status, evidence = agent.call(Wait(name, 100)), get_evidence()
    sizes_code = "answer = {entry.name: entry.stat().st_size for entry in os.scandir(path)}"
    return evidence, status, nodes.run_python("worker-0", f"import os; path = '{layout.SHARED}/{name}'; {sizes_code}")


@pytest.mark.parametrize(
    ("library", "code", "truncated_name"),
    [
        ("xgboost", "model.save_model('model.json')", "model.json"),
        ("lightgbm", "model.save_model('model.txt')", "model.txt"),
        ("lightgbm", "pickle.dump(model, open('model.pkl', 'wb'))", "model.pkl"),
        ("xgboost", "model.save_model('/tmp/model.json'); shutil.copy('/tmp/model.json', 'copy')", "copy"),
        ("xgboost", ATOMIC_SAVE, "partial"),
        ("xgboost", SAVE_WITH_NOTES, "model.json"),
    ],
    ids=["xgboost", "lightgbm", "pickled", "copied", "renamed", "with-notes"],
)
def test_killed_writer_leaves_a_partial_model(nodes, library, code, truncated_name):
    evidence, status, files = kill_during_save(nodes, library, code)
    model_size = int(evidence.split(" of the ")[1].split()[0])
    assert f"died with {model_size // 4} of the {model_size} bytes of /windthrow/shared/" in evidence
    assert (status, model_size > 10_000) == (-9, True)
    assert {name: size for name, size in files.items() if name not in ("log", "notes")} == {
        truncated_name: model_size // 4
    }


def test_interrupted_upload_stores_nothing(nodes):
    evidence, status, files = kill_during_save(nodes, "xgboost", UPLOAD, fraction="99%")
    assert (status, files, nodes.cluster.call_any(ListObjects())) == (-9, {}, [])
    assert "died with its upload of" in evidence


def test_save_to_node_local_disk_gives_no_evidence(nodes):
    evidence, status, files = kill_during_save(nodes, "xgboost", "model.save_model('/tmp/kept.json')")
    assert (evidence, status, list(files)) == (None, 0, ["went on"])


def test_fault_misses_if_target_is_not_the_writer(nodes):
    with pytest.raises(FaultMissedError, match=r"that save was made by process .* not by rank 0"):
        kill_during_save(nodes, "xgboost", "model.save_model('model.json')", rank=0)
