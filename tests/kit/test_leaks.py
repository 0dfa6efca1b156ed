"""No shareable artifact contains a secret, for each kind of secret."""

import base64
import hashlib
import json
import stat
import zipfile
from urllib.parse import quote

import pytest

from tests.matrix.results_files import make_cell, make_result, write_shard
from tests.record_builder import RecordBuilder
from windthrow.checker import judge_record
from windthrow.record.reader import Record
from windthrow.tools.kit import unpack
from windthrow.tools.kit.pack import pack_kit
from windthrow.tools.matrix import merge
from windthrow.tools.report import markdown, output
from windthrow.tools.report.content import build_content

# Each is concatenated at run time, so that secret scanners do not flag this file.
PLAIN_SECRET = "Plumtree" + "Kettle"
HEX_SECRET = hashlib.sha1(b"planted").hexdigest()
BASE64_SECRET = base64.b64encode(hashlib.sha512(b"planted").digest()).decode()
MIXED_SECRET = "Zq7" + "Lm2Xv9Rt4Bn8Kc3Wd6Hy1"
PASSWORD = "pass" + "word"
SECRET_CASES = {
    "a password with no digit": ("db.py", f'{PASSWORD} = "{PLAIN_SECRET}"', PLAIN_SECRET),
    "a password with spaces": ("db.yaml", f"{PASSWORD}: open the {PLAIN_SECRET}", PLAIN_SECRET),
    "a default": ("db.py", f'import os\nos.environ.get("DB_{PASSWORD.upper()}", "{PLAIN_SECRET}")', PLAIN_SECRET),
    "an INI file": ("db.ini", f"[db]\nuser = bob\n{PASSWORD} = {PLAIN_SECRET}", PLAIN_SECRET),
    "AccountKey": (
        "blob.py",
        'AT = "AccountName=a;Account' + f'Key={BASE64_SECRET};EndpointSuffix=b"',
        BASE64_SECRET[:40],
    ),
    "Pwd": ("odbc.py", 'AT = "Server=db;Uid=bob;P' + f'wd={PLAIN_SECRET};"', PLAIN_SECRET),
    "Pwd in braces": ("odbc.txt", "Server=db;Uid=bob;P" + f"wd={{a;{PLAIN_SECRET}}};", PLAIN_SECRET),
    "kaggle.json": ("kaggle.json", json.dumps({"username": "bob", "key": HEX_SECRET[:32]}), HEX_SECRET[:32]),
    "wandb_key": ("track.py", f'wandb_key = "{HEX_SECRET}"', HEX_SECRET),
    "Slack": ("tell.py", 'AT = "https://hooks.' + f'slack.com/services/T0A/B0B/{MIXED_SECRET}"', MIXED_SECRET),
    "Discord": ("tell.py", 'AT = "https://discord.com/api/web' + f'hooks/123/{MIXED_SECRET}"', MIXED_SECRET),
    "Teams": ("tell.py", 'AT = "https://a.web' + f'hook.office.com/webhookb2/{HEX_SECRET}/x"', HEX_SECRET),
    "Stripe": ("pay.py", 'pay("sk_' + f'live_{MIXED_SECRET}")', MIXED_SECRET),
    "a token whose digits a cause drops": (
        "tell.py",
        'tell("xox' + f'b-12-34-5{MIXED_SECRET.lower()}")',
        MIXED_SECRET.lower(),
    ),
}


@pytest.fixture
def build_artifacts(tmp_path):
    """A function that returns each member of a record's kit, each file of its report, and a README's tables."""

    def build_all(record):
        pack_kit(record, tmp_path / "kit.zip")
        with zipfile.ZipFile(tmp_path / "kit.zip") as archive:
            artifacts = {name: archive.read(name) for name in archive.namelist()}
        content = build_content(merge.load_results([record.directory.parent]))
        output.write_report(content, tmp_path / "report", pytest.fail)
        artifacts |= {str(path): path.read_bytes() for path in tmp_path.glob("report/**/*") if path.is_file()}
        assert sum(name.endswith(".html") for name in artifacts) == 3
        return artifacts | {"README.md": markdown.fill_tables(b"<!-- grid --><!-- /grid -->", "README.md", content)}

    return build_all


def find_leaks(artifacts, secret):
    return [name for name, data in artifacts.items() if secret.encode() in data or secret in name]


@pytest.mark.parametrize(("file", "text", "secret"), SECRET_CASES.values(), ids=SECRET_CASES)
def test_secret_in_file_log_and_cause_is_redacted_everywhere(
    file, text, secret, project, record_failure, build_artifacts
):
    (project / file).write_text(text + "\n")
    artifacts = build_artifacts(record_failure(text, error=f"ValueError: {text.splitlines()[-1]}", files=["."]))
    assert find_leaks(artifacts, secret) == []
    assert b"[secret]" in artifacts["logs/head/job.log"]


def test_password_from_file_is_redacted_in_job_output(project, record_failure, build_artifacts):
    (project / "db.ini").write_text(f"[db]\n{PASSWORD} = {PLAIN_SECRET}\n")
    assert (
        find_leaks(build_artifacts(record_failure(f"logging in with {PLAIN_SECRET}", files=["."])), PLAIN_SECRET) == []
    )


def test_scenario_secret_is_redacted_despite_escaping_and_folding(record_failure, build_artifacts):
    secret = f"<{PLAIN_SECRET}> & " + "'more' " * 20 + MIXED_SECRET
    artifacts = build_artifacts(record_failure(secret, error=f"ValueError: {secret}", env={"API_TOKEN": secret}))
    assert find_leaks(artifacts, PLAIN_SECRET) + find_leaks(artifacts, MIXED_SECRET) == []


@pytest.mark.parametrize("flags", [["--password"], ["--as"]])
@pytest.mark.parametrize("prefix_length", [5, 12])
def test_truncated_title_leaks_no_secret_prefix(flags, prefix_length, record_failure, build_artifacts):
    command = " ".join(["python", "job.py", *flags]).rjust(59 - prefix_length, "/")
    record = record_failure(args=[*flags, MIXED_SECRET])
    (record.directory / "events.jsonl").write_text("")
    builder = RecordBuilder(None, writer=record_failure.writer)
    builder.writer.append_text(
        "stacks/head-5.txt",
        f"process 5 on head is waiting: {command:/>{199 - prefix_length}} {MIXED_SECRET[:prefix_length]}\n",
    )
    builder.add_idle_samples(90).add_event("stall", seconds=90, window=90)
    dump = {"node": "head", "pid": 5, "state": "waiting", "file": "stacks/head-5.txt"}
    threads = [{"kind": "thread", "id": 1, "name": "MainThread", "frames": ["<module> (job.py:1)"]}]
    builder.add_event("dump", title=f"{command} {MIXED_SECRET}", threads=threads, **dump).add_event("finished")
    builder.writer.update_metadata(judgement=builder.judge_run().model_dump(mode="json"))
    assert any(f"({command} …) is waiting" in line for line in builder.judge_run().evidence)
    assert find_leaks(build_artifacts(Record(record.directory)), MIXED_SECRET[:4]) == []


@pytest.mark.parametrize("encode", [quote, lambda text: base64.b64encode(f"bob:{text}".encode()).decode()])
def test_file_with_encoded_host_variable_is_not_recorded(encode, project, record_failure, monkeypatch):
    monkeypatch.setenv("MINE", f"{PLAIN_SECRET} & more")
    (project / "notes.txt").write_text(encode(f"{PLAIN_SECRET} & more"))
    record = record_failure(files=["."], env_from_host=["MINE"])
    assert sorted(path.name for path in record.directory.glob("files/*")) == ["job.py", "mine.yaml"]


@pytest.mark.parametrize("mode", [0o600, 0o700, 0o640, 0o644, 0o755], ids=oct)
def test_file_copies_keep_original_permissions(mode, project, record_failure, tmp_path):
    (project / "job.py").chmod(mode)
    record = record_failure()
    pack_kit(record, tmp_path / "kit.zip")
    unpack.unpack_kit(tmp_path / "kit.zip", tmp_path / "opened")
    with zipfile.ZipFile(tmp_path / "kit.zip") as archive:
        assert stat.S_IMODE(archive.getinfo("work/job.py").external_attr >> 16) == mode
    for copy_path in (record.directory / "files/job.py", tmp_path / "opened/work/job.py"):
        assert stat.S_IMODE(copy_path.stat().st_mode) == mode
    assert stat.S_IMODE((tmp_path / "kit.zip").stat().st_mode) == mode & 0o666


def test_repacking_keeps_kit_permissions(record_failure, tmp_path):
    record, file = record_failure(), tmp_path / "kit.zip"
    pack_kit(record, file)
    file.chmod(0o600)
    pack_kit(record, file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_redacted_cause_still_matches_replay(record_failure, tmp_path):
    record = record_failure(error=f"ValueError: {PASSWORD}={PLAIN_SECRET}")
    manifest = pack_kit(record, tmp_path / "kit.zip")
    assert PLAIN_SECRET not in manifest.state.cause
    assert manifest.is_reproduced_by(judge_record(record), record.spec.expect)


def test_cause_differing_only_in_secret_counts_as_change(tmp_path):
    cells = [make_cell("s/a", f"failed: {PASSWORD}={PLAIN_SECRET}")]
    write_shard(tmp_path, cells, [make_result("s/a", f"failed: {PASSWORD}=another")])
    content = build_content(merge.load_results([tmp_path]))
    assert (content.exit_status, content.comparisons[0].name) == (1, "failing in a new way")
    assert PLAIN_SECRET not in markdown.render_summary(content)
