"""The S3 service, tested through its clients and the harness."""

import textwrap
from pathlib import Path

import pytest

from windthrow.cluster import storage
from windthrow.common.programs import moto
from windthrow.engines.services.s3 import S3Server
from windthrow.node import layout
from windthrow.node.protocol.requests import DamageObject, ListObjects
from windthrow.stacks.lock import get_platform_options

pytestmark = pytest.mark.cluster

SCENARIOS = Path(__file__).with_name("scenarios")
# The stack has no boto3, but the server's packages do.
CLIENT_PRELUDE = f"""
import sys; sys.path.append({layout.S3_SERVER!r})
import boto3, botocore.config, pyarrow.fs, socket
s3 = boto3.client("s3")
def read(key, bucket="windthrow"): return s3.get_object(Bucket=bucket, Key=key)["Body"].read().decode()
def list_objects(bucket="windthrow"): return s3.list_objects_v2(Bucket=bucket).get("Contents", [])
def describe_objects(): return [[item["Key"], item["ETag"], str(item["LastModified"])] for item in list_objects()]
"""


@pytest.fixture
def nodes(start_nodes, lock):
    server = S3Server(["acme.data"], {"acme.data/raw/rows.csv": SCENARIOS / "s3_data/2024/rows.csv"})
    packages = moto.install_moto(get_platform_options(lock.python, lock.architecture), print)
    nodes = start_nodes(mounts={layout.S3_SERVER: packages}, services=[server], workers=1)
    nodes.cluster.start_services()
    return nodes


def run_client(nodes, code):
    return nodes.run_python("worker-0", CLIENT_PRELUDE + textwrap.dedent(code))


def test_objects_survive_server_loss_and_stay_accessible_to_harness(nodes):
    objects_before, upload_id, part_etag, initial_state = run_client(
        nodes,
        """
        first = [list_objects(), read("raw/rows.csv", "acme.data")]
        with pyarrow.fs.S3FileSystem().open_output_stream("windthrow/run 1/é+.json") as file:
            file.write(b"by pyarrow")
        by_host = boto3.client("s3", config=botocore.config.Config(s3={"addressing_style": "virtual"}))
        for key in ("run 1/", "run 1", "torn", "lost", "deleted", "../../../tmp/escaped"):
            by_host.put_object(Bucket="windthrow", Key=key, Body=b"whole", Metadata={"round": "7"})
        s3.delete_objects(Bucket="windthrow", Delete={"Objects": [{"Key": "deleted"}]})
        s3.delete_object(Bucket="acme.data", Key="raw/rows.csv")
        s3.create_bucket(Bucket="own")
        s3.copy_object(Bucket="own", Key="copy", CopySource="windthrow/torn")
        with socket.create_connection(("s3", 9000)) as cut_off:
            cut_off.sendall(b"PUT /windthrow/half HTTP/1.1\\r\\nHost: s3\\r\\nContent-Length: 9\\r\\n\\r\\nhalf")
            cut_off.shutdown(socket.SHUT_WR)
            cut_off.recv(1)
        upload = s3.create_multipart_upload(Bucket="own", Key="parts")["UploadId"]
        part = s3.upload_part(Bucket="own", Key="parts", UploadId=upload, PartNumber=1, Body=b"begun before")["ETag"]
        answer = [describe_objects(), upload, part, first]
        """,
    )
    assert initial_state == [[], "x,y\n1,2\n3,4\n"]
    assert [key for key, *_ in objects_before] == [
        "../../../tmp/escaped",
        "lost",
        "run 1",
        "run 1/",
        "run 1/é+.json",
        "torn",
    ]
    head = nodes.cluster.get_agent("head")
    assert [head.call(DamageObject("windthrow/lost", "delete", 0)) for _ in range(2)] == [True, False]
    nodes.cluster.stop_engine()
    assert run_client(nodes, "answer = describe_objects()") == [entry for entry in objects_before if entry[0] != "lost"]

    nodes.cluster.kill_node("s3")

    store, glob = storage.resolve_glob("s3://windthrow/t*", nodes.cluster)
    assert store.damage_file(storage.find_matches(store.list_files(), glob)[0].path, "cut", 2)
    objects = head.call(ListObjects())
    assert (objects[0].path, objects[0].size, objects[-1].path) == ("windthrow/run 1/é+.json", 10, "own/copy")
    assert [entry.size for entry in objects if entry.path == "windthrow/torn"] == [2]

    nodes.cluster.replace_node("s3")

    objects_after, *contents = run_client(
        nodes,
        f"""
        parts = {{"Parts": [{{"PartNumber": 1, "ETag": {part_etag!r}}}]}}
        s3.complete_multipart_upload(Bucket="own", Key="parts", UploadId={upload_id!r}, MultipartUpload=parts)
        metadata = s3.head_object(Bucket="own", Key="copy")["Metadata"]
        answer = [describe_objects(), read("torn"), read("parts", "own"), metadata, list_objects("acme.data")]
        """,
    )
    assert objects_after[:-1] == [entry for entry in objects_before if entry[0] not in ("lost", "torn")]
    assert (objects_after[-1][1] != objects_before[-1][1], objects_after[-1][2]) == (True, objects_before[-1][2])
    assert contents == ["wh", "begun before", {"round": "7"}, []]


@pytest.mark.slow
def test_job_observes_each_s3_fault(run_scenario, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://the-users-own.invalid")
    monkeypatch.setenv("AWS_PROFILE", "the-users-own")

    run = run_scenario(SCENARIOS / "s3.yaml").only_run

    assert (run["verdict"], [fault["landed"] for fault in run["faults"]]) == ("recovered", [True] * 5), run
    assert [line for line in run.read_output("workers").splitlines() if line.startswith("round ")] == [
        "round 0: kept",
        "round 1: no answer: ConnectionResetError",
        "round 2: kept, moved",
        "round 3: kept, late",
        "round 4: no answer: TimeoutError",
        "round 5: cannot connect: TimeoutError",
    ]
    assert "GET /acme-data/raw/2024/rows.csv" in run.read_output("requests")
    assert Path(run["dir"], "files/s3_data/2024/rows.csv").exists()
