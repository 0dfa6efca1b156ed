"""What the pages claim about changes, causes and times, in Chromium: light, dark and narrow."""

import datetime
import json
import re

import pytest

from tests.audit.test_findings import build_audit
from tests.matrix.results_files import MIDNIGHT, PACKAGES, make_cell, make_result, write_shard
from tests.record_builder import KILL, RecordBuilder
from tests.report.records import finish_record, write_recovery
from windthrow.common.redaction.scrubber import Scrubber
from windthrow.tools.audit import comparison
from windthrow.tools.audit.output import HTML_FILE, write_audit
from windthrow.tools.audit.results import Outcome
from windthrow.tools.matrix import merge
from windthrow.tools.report import output, pages
from windthrow.tools.report.content import build_content

pytestmark = pytest.mark.xdist_group("chromium")

ERROR = "RuntimeError: Missing required workers: {'tcp://10.0.0.3:4071'} " + "unreachable " * 16
NIGHTS = {
    "old": ["passed", "hung", "hung", "hung"],
    "new": ["passed", "passed", "passed", "hung"],
    "fixed": ["passed", "passed", "hung", "passed"],
}


def write_report(directory):
    output.write_report(build_content(merge.load_results([directory])), directory / "report", pytest.fail)
    return (directory / "report/index.html").as_uri()


@pytest.fixture(scope="module", params=[("light", 1280), ("dark", 1280), ("light", 390)], ids=str)
def page(browser, request):
    scheme, width = request.param
    page, errors = browser.new_page(offline=True, color_scheme=scheme, viewport={"width": width, "height": 800}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def nightly_url(tmp_path_factory):
    """Four nights, each with a new numpy, and one run outside the matrix."""
    directory = tmp_path_factory.mktemp("nightly")
    cells = [make_cell(f"s/{name}", "passed", trainer="xgboost_ray" if name == "old" else "xgboost") for name in NIGHTS]
    for night in range(4):
        packages = PACKAGES | {"numpy": f"2.{night}"}
        results = [make_result(f"s/{name}", states[night], packages=packages) for name, states in NIGHTS.items()]
        write_shard(directory, cells, results, hour=24 * (night - 3))
    write_recovery(directory / "run", cell="other/run")
    return write_report(directory)


@pytest.fixture(scope="module")
def causes_url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("causes")
    builder = RecordBuilder(directory / "error").add_log(f"Traceback (most recent call last):\n{ERROR}")
    signature = builder.exit_job(1).judge_run().root_finding.signature
    finish_record(builder, "s/error")
    cells = [make_cell("s/error", "passed"), make_cell("s/known", f"failed: {signature}")]
    results = [make_result("s/error", "failed", record="error"), make_result("s/known", "hung")]
    for name, reason in (("a", "the model is identical to the twin's"), ("b", "the model differs")):
        cells.append(make_cell(f"s/{name}", "hung"))
        results.append(make_result(f"s/{name}", "recovered"))
        results[-1].runs[0].reason = reason
    write_shard(directory, cells, results)
    return write_report(directory)


@pytest.fixture(scope="module")
def hang_urls(tmp_path_factory):
    """The run, kit and audit pages of a job that starts at 40s, and hangs for 100s on an overloaded machine."""
    directory = tmp_path_factory.mktemp("hang")
    builder = RecordBuilder(directory / "run", [KILL], limits={"stall": "25s"}, start_time=40)
    builder.create_twin().add_training().exit_job()
    builder.advance_time(20).add_rounds(builder.start_attempt(), 10).inject_fault().add_log("last line")
    builder.add_idle_samples(99, starved=0.745).add_event("stall", seconds=25.2, window=25).add_event("finished")
    record = finish_record(builder)
    audit = build_audit(Outcome.HANGS)
    audit.rows[0] = audit.rows[0].model_copy(update={"record": record, "scenario": directory})
    write_audit(audit, directory)
    (directory / "kit.html").write_text(pages.render_standalone_page(record, Scrubber(), "replay"), "utf-8")
    write_report(directory)
    paths = {"run": next(directory.glob("report/runs/*")), "kit": directory / "kit.html"}
    return {name: path.as_uri() for name, path in (paths | {"audit": directory / HTML_FILE}).items()}


def list_visible_cells(page):
    return page.locator(".cell:visible").evaluate_all("cells => cells.map(cell => cell.dataset.cell)")


def test_last_night_precedes_dated_older_changes(page, nightly_url):
    page.goto(nightly_url)
    regression, fix = page.locator("#recent summary").all_inner_texts()
    [older] = page.locator("#earlier summary").all_inner_texts()
    assert "s/new" in regression and "numpy 2.2 → 2.3" in regression
    assert re.match(r"fixed s/fixed\s.*hung → . passed", fix, re.DOTALL)
    assert all(text in older for text in ("s/old", f"{MIDNIGHT - datetime.timedelta(days=2):%Y-%m-%d}", "2.0 → 2.1"))
    assert "2.3" not in page.locator("#earlier").text_content()
    assert page.locator("#recent").bounding_box()["y"] < page.locator("#earlier").bounding_box()["y"]
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def test_filter_selects_trainer_includes_other_runs_and_survives_reload(page, nightly_url):
    page.goto(nightly_url)
    page.get_by_label("Trainer").select_option("xgboost", timeout=2000)
    assert list_visible_cells(page) == ["s/fixed", "s/new"]
    page.locator("#filters [value=hung]").check()
    page.get_by_role("searchbox").fill("s/ &")
    page.reload()
    assert page.get_by_role("searchbox").input_value() == "s/ &"
    page.get_by_role("searchbox").fill("")
    assert (list_visible_cells(page), page.locator("output").inner_text()) == (["s/new"], "1 of 4 cells")
    page.goto(f"{nightly_url}#verdict=recovered")
    page.locator("[data-cell='s/new']").wait_for(state="hidden")
    assert list_visible_cells(page) == ["other/run"]


def test_group_summary_has_only_shared_reason(page, causes_url):
    page.goto(causes_url)
    group = page.locator(".change", has_text="2 cells")
    assert "identical" not in group.locator("summary").inner_text()
    assert "identical" in group.text_content() and "the model differs" in group.text_content()


def test_cause_is_real_error_cut_between_words(page, causes_url):
    page.goto(causes_url)
    cause = page.locator("[data-cell='s/error'] .latest small")
    assert "tcp://10.0.0.3:4071" in cause.inner_text()
    assert cause.evaluate("element => element.scrollWidth <= element.clientWidth")
    index_text = page.locator("main").text_content()
    with page.expect_navigation():
        page.locator("[data-cell='s/error'] .open").click()
    for text in (index_text, page.locator(".outcome dl").inner_text()):
        assert "PATH" not in text and set(re.findall(r"\bun?r?e?a?c?h?a?b?l?e?\b", text)) == {"unreachable"}


@pytest.mark.parametrize("name", ["run", "kit", "audit"])
def test_hang_bar_axis_and_log_share_one_clock(page, hang_urls, name):
    page.goto(hang_urls[name])
    page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
    chart = page.locator(".timeline").first
    assert set(chart.locator(".stuck title").all_text_contents()) == {"stuck in round 10 for 100s"}
    assert {"20.2s", "120.3s"} <= set(chart.locator("text:visible").all_text_contents())
    assert page.locator(".log span", has_text="last line").get_attribute("data-t") == "20.25"
    assert "The verdict counts 25s of the last 100s" in page.locator("main").inner_text()


@pytest.mark.parametrize("name", ["run", "kit", "audit"])
def test_timeline_fits_viewport_with_legible_labels(page, hang_urls, name):
    page.goto(hang_urls[name])
    page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
    chart = page.locator(".timeline").first
    boxes = [element.bounding_box() for element in chart.locator(".fault, text:visible").all()]
    assert chart.locator(".fault").is_visible()
    assert all(0 <= box["x"] < box["x"] + box["width"] <= page.viewport_size["width"] for box in boxes)
    assert min(box["height"] for box in boxes) >= 11


def test_wrong_run_names_its_training(page, tmp_path):
    builder = RecordBuilder(tmp_path, [KILL])
    builder.create_twin().add_training(digest="first").add_training(params="b").exit_job()
    builder.add_training(digest="first").add_failed_attempt(params="b", line="job.py:9")
    builder.add_training(first=10, planned=15, digest="short", params="b", line="job.py:9").exit_job()
    (tmp_path / "run.html").write_text(pages.render_standalone_page(finish_record(builder), Scrubber(), "r"), "utf-8")
    page.goto((tmp_path / "run.html").as_uri())
    assert "(training 2 of 2, at job.py:9)" in page.locator("#reason").inner_text()
    labels = page.locator("#timeline text:visible").all_text_contents()
    assert any(re.match(r"(training |#)2\b", label) for label in labels)


def test_audits_of_different_jobs_have_separate_rows(page, tmp_path):
    for day, (script, project) in enumerate([("a.py", "x"), ("b.py", "x"), ("a.py", "x"), ("a.py", "y")], 1):
        (audit_directory := tmp_path / f"audit-2025010{day}-000000-1").mkdir()
        (audit_directory / "audit.json").write_text(json.dumps({"job": script, "folder": f"/{project}"}))
        builder = RecordBuilder(tmp_path / str(day), workload={"script": script}).add_training().exit_job()
        finish_record(builder, "worker_lost/default", f"2025-01-0{day}T00:00:00+00:00")
        builder.writer.update_metadata(file=f"/ci/{audit_directory.name}/worker_lost.yaml", title=f"{script}: lost")
    page.goto(write_report(tmp_path))
    assert page.locator(".cell th small").all_inner_texts() == ["job /x: a.py", "job /y: a.py", "job b.py"]
    assert "a.py" not in page.locator(".scenario").inner_text()


def test_audit_without_answer_does_not_claim_unchanged_answers(page, tmp_path):
    audit = build_audit(Outcome.NO_ANSWER, control=Outcome.NO_ANSWER, day=2)
    comparison.compare_audits(audit, [build_audit(Outcome.SURVIVES)])
    write_audit(audit, tmp_path)
    page.goto((tmp_path / HTML_FILE).as_uri())
    assert page.locator("#answer dd").inner_text().strip() == "no answer this time: Without faults, Threat 0"
