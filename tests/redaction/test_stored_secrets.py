"""Secrets from the command line and from settings files are kept out of everything that is written to disk."""

import datetime
import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow import stacks
from windthrow.checker import Code
from windthrow.common.errors import InputError
from windthrow.job.assembly import assemble_job
from windthrow.node.secrecy import KnownSecrets, redact_spans
from windthrow.runner.setup import prepare_cell
from windthrow.scenario import cells, saving
from windthrow.tools.audit import comparison, output
from windthrow.tools.audit.results import Findings, Hazard, Outcome
from windthrow.tools.audit.target import Options, load_target

SECRET = "Plumtree" + "Kettle7"
PASSWORD = "pass" + "word"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "train.py").write_text("import dask")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(
        stacks, "resolve_stack", lambda *args: stacks.Lock("3.14", "x86_64", "ray==2.9.3\ndistributed==1\n")
    )
    return tmp_path


def prepare_workload(**workload):
    Path("job.yaml").write_text(json.dumps({"workload": {"script": "train.py", **workload}}))
    return prepare_cell(cells.load_cells(Path("job.yaml"))[0], "local", print, exact=True)


def redact_on_node(setup, text):
    return redact_spans(text, KnownSecrets(setup.build_cluster_plan().secrets).find_spans(text))


def list_files_with(secret, directory):
    return [path.name for path in directory.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def write_file(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)


@pytest.mark.parametrize("workload", [{"mounts": {"input": "input"}}, {"files": ["input"]}], ids=["mounts", "files"])
@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("db.yaml", f"db:\n  {PASSWORD}: {SECRET}\n", "utf-8"),
        ("deep/down/db.json", json.dumps({PASSWORD: SECRET}), "utf-8"),
        ("db.ini", f"{PASSWORD} = {SECRET}\r\nuser = bob\r\n", "utf-8-sig"),
        ("db.toml", f'url = "postgresql://bob:{SECRET}@db/x"\r\n', "utf-16"),
        (".env", f"DB_{PASSWORD.upper()}={SECRET}\n", "utf-8"),
        ("api_token.txt", f"{SECRET}\n", "utf-8"),
    ],
)
def test_nodes_redact_the_secrets_in_settings_files(workload, name, text, encoding):
    write_file(f"input/{name}", text.encode(encoding))
    assert redact_on_node(prepare_workload(**workload), f"bob was refused: {SECRET}") == "bob was refused: [secret]"


@pytest.mark.parametrize("secret", ["hunter2", 'Plum"tree\\7'])
def test_nodes_redact_a_short_or_escaped_password_in_a_mounted_file(secret):
    write_file("db.json", json.dumps({PASSWORD: secret}).encode())
    assert redact_on_node(prepare_workload(mounts={"db.json": "db.json"}), secret) == "[secret]"


def test_a_data_set_of_json_files_is_not_searched_but_its_settings_are():
    for index in range(300):
        write_file(f"input/{index}.json", json.dumps({"token": f"Sample{index:05}"}).encode())
    write_file("input/config.json", json.dumps({PASSWORD: SECRET}).encode())
    assert prepare_workload(mounts={"input": "input"}).build_cluster_plan().secrets == [SECRET]


def test_identifiers_paths_and_words_of_the_scenario_stay_readable():
    write_file("key-1234.json", b"{}")
    arguments = ["--run-id", "550e8400-e29b-41d4-a716-446655440000", "--token-column", "text", "--max-token", "1000"]
    setup = prepare_workload(
        args=[*arguments, "--credentials", "key-1234.json"],
        env={"DB_PASSWORD": "test"},
        metric={"pattern": r"test-rmse:(\S+)"},
    )
    assert setup.build_cluster_plan().secrets == []


@pytest.mark.parametrize(
    ("argv", "options"),
    [
        (["train.py", f"--{PASSWORD}", SECRET], {}),
        (["train.py", f"--{PASSWORD}={SECRET}"], {}),
        (["train.py", f"db.{PASSWORD}={SECRET}"], {}),
        (["train.py", "--database", f"postgresql://bob:{SECRET}@db/x"], {}),
        (["train.py"], {"variables": [f"API_TOKEN={SECRET}"]}),
        (["python", "train.py", f"--{PASSWORD}", SECRET], {}),
        ([f"python train.py --{PASSWORD} '{SECRET}' && echo done"], {}),
    ],
)
def test_an_audit_stores_no_secret_and_its_scenario_runs_the_same_job(argv, options, project, monkeypatch):
    (results := project / "results").mkdir()
    target = load_target(argv[0], argv[1:], Options(**options))
    setup = prepare_cell(target.write_cell(results / "threat.yaml", target.name, {}), "local", print, exact=True)
    setup.open_record(results / "record")
    assert list_files_with(SECRET, results) == []
    assert redact_on_node(setup, SECRET) == "[secret]"
    assert SECRET in str([setup.job.command, setup.job.environment])

    with pytest.raises(InputError, match="WINDTHROW_SECRET_1 is not set"):
        cells.load_cells(results / "threat.yaml", check_host=True)
    monkeypatch.setenv("WINDTHROW_SECRET_1", SECRET)
    [cell] = cells.load_cells(results / "threat.yaml", check_host=True)
    job = assemble_job(cell.spec.workload, cell.spec.cluster, cell.directory)
    assert (job.command, job.environment) == (setup.job.command, setup.job.environment)


def test_the_copies_of_files_in_a_record_have_no_secret_and_still_parse(project):
    write_file("input/login.py", f"LOGIN = '{SECRET}'".encode())
    write_file("input/job.yaml", f"login: {SECRET}\r\n".encode())
    write_file("input/state.bin", b"\0" + SECRET.encode())
    prepare_workload(files=["input"], args=[f"--{PASSWORD}", SECRET]).open_record(project / "record")
    copies = {path.name: path.read_bytes() for path in project.glob("record/files/input/*")}
    assert copies == {"login.py": b"LOGIN = '[secret]'", "job.yaml": b'login: "[secret]"\r\n'}


def test_any_password_round_trips_through_repeated_saves(project, monkeypatch):
    @given(st.text("ab1 $\\'\"{}#=:é", min_size=3).map("Q{}Q".format))
    def check_round_trip(secret):
        monkeypatch.setenv("WINDTHROW_SECRET_1", secret)
        config = {"workload": {"script": "train.py", "args": [f"--{PASSWORD}", secret]}}
        for _ in range(2):
            saving.save_scenario(project / "saved.yaml", config, [])
            [cell] = cells.load_cells(project / "saved.yaml", check_host=True)
            config = saving.get_job_config(cell)
            assert "Q" not in (project / "saved.yaml").read_text()
            assert assemble_job(cell.spec.workload, cell.spec.cluster, cell.directory).command[-1] == secret

    check_round_trip()


def test_a_variable_that_the_scenario_does_not_list_is_not_expanded(monkeypatch):
    monkeypatch.setenv("WINDTHROW_SECRET_1", SECRET)
    assert prepare_workload(args=["${WINDTHROW_SECRET_1}"]).job.command[-1] == "${WINDTHROW_SECRET_1}"


def test_credentials_in_the_url_of_an_overlay_are_not_stored(project, monkeypatch):
    url = f"mine @ https://bob:{SECRET}@example.invalid/mine.zip"
    monkeypatch.setattr(
        stacks, "resolve_stack", lambda *args: stacks.Lock("3.14", "x86_64", f"distributed==1\n{url}\n")
    )
    (results := project / "results").mkdir()
    target = load_target("train.py", [], Options(packages=[url]))
    prepare_cell(target.write_cell(results / "threat.yaml", "title", {}), "local", print, exact=True).open_record(
        results / "run"
    )
    assert list_files_with(SECRET, results) == []


def create_findings(day, secret):
    argv = ["python", f"{Path.home()}/train.py", f"--{PASSWORD}", secret]
    findings = Findings(
        job=" ".join(argv),
        folder=Path.cwd(),
        command=shlex.join(["windthrow", "audit", "--", *argv]),
        started=datetime.datetime(2026, 1, day, tzinfo=datetime.UTC),
        hazards=[Hazard(code=Code.STORAGE_NOT_SHARED, text=f"{Path.home()}/runs is not shared")],
    )
    findings.without_faults.outcome = Outcome.SURVIVES
    return findings


@pytest.mark.parametrize("was_stored_with_secrets", [False, True])
def test_audit_is_compared_with_the_previous_one_despite_redaction(project, was_stored_with_secrets):
    (directory := project / "audit-1").mkdir()
    output.write_audit(create_findings(1, SECRET), directory)
    assert list_files_with(SECRET, directory) == []
    if was_stored_with_secrets:
        (directory / "audit.json").write_text(create_findings(1, SECRET).model_dump_json())
    current_findings = create_findings(2, "[secret]")
    comparison.compare_audits(current_findings, comparison.load_earlier_audits(project, current_findings))
    assert current_findings.since_last_time == ["no answer has changed"]
