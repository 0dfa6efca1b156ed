"""The pages in Chromium, opened from disk with the network off."""

import re
import shutil

import pytest

from tests.matrix.results_files import PACKAGES, make_cell, make_entry, make_result, write_shard
from tests.record_builder import KILL, METRIC, RecordBuilder
from tests.report.records import finish_record, write_recovery
from windthrow.common.redaction.scrubber import Scrubber
from windthrow.scenario.spec import Verdict
from windthrow.tools.matrix import merge
from windthrow.tools.matrix.results_file import CellResult
from windthrow.tools.report import output, pages
from windthrow.tools.report.content import build_content

pytestmark = pytest.mark.xdist_group("chromium")

XSS_PAYLOAD = """</pre>"'><script>document.title = 'ran'</script><img src=x onerror="document.title = 'ran'">"""
CONTRAST_JS = """element => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const getLuminance = colour => {
        canvas.fillStyle = colour;
        canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(n => ((n / 255 + .055) / 1.055) ** 2.4);
        return .2126 * r + .7152 * g + .0722 * b + .05;
    };
    const background = getLuminance(getComputedStyle(element.closest("td")).backgroundColor);
    return getLuminance(getComputedStyle(element).color) / background;
}"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    write_recovery(directory / "back", output=XSS_PAYLOAD)
    finish_record(
        RecordBuilder(directory / "before")
        .add_idle_samples(90)
        .add_event("stall", seconds=90, window=90)
        .add_event("finished")
    )
    builder = RecordBuilder(directory / "loud").add_log("\n".join(f"line {number}" for number in range(5000)))
    finish_record(builder.add_log(f"ValueError: {XSS_PAYLOAD}").exit_job(1))
    verdicts = [verdict for verdict in Verdict if verdict.is_conclusive]
    xss_entry = make_entry("passed", issue="javascript:document.title='ran'", note=XSS_PAYLOAD)
    cells = [
        make_cell("s/back", "recovered", command="windthrow matrix s.yaml --cell s/back"),
        make_cell(f"s/broken{XSS_PAYLOAD}", accepted=xss_entry, title=XSS_PAYLOAD),
        *(make_cell(f"known/{verdict}", verdict) for verdict in verdicts),
        *map(make_cell, ["t/error", "t/inconclusive", "t/lost", "t/unresolvable"]),
    ]
    write_shard(directory, cells[:1], [make_result("s/back", "hung", record="before")])
    new_packages = PACKAGES | {"xgboost": "2.1.4"}
    results = [
        make_result("s/back", "recovered", record="back"),
        make_result(cells[1].id, f"failed: {XSS_PAYLOAD}", record="loud", packages=new_packages),
        *(make_result(f"known/{verdict}", verdict) for verdict in verdicts),
        *(make_result(f"t/{verdict}", verdict) for verdict in ("error", "inconclusive")),
        CellResult(cell="t/unresolvable", mishap="unresolvable", detail=XSS_PAYLOAD),
    ]
    write_shard(directory, cells, results, hour=24, label=XSS_PAYLOAD)
    output.write_report(build_content(merge.load_results([directory])), directory / "report", pytest.fail)
    return shutil.move(directory / "report", tmp_path_factory.mktemp("elsewhere") / "report")


@pytest.fixture(scope="module")
def large_report(tmp_path_factory):
    """A report of 1,000 cells, in which a release breaks 300 and fixes one. Ten last ran 13 days ago."""
    directory = tmp_path_factory.mktemp("results")
    cells = [
        make_cell(f"s{number // 10:02}/case{number % 10}", "hung" if number == 999 else "passed")
        for number in range(1000)
    ]
    for days in (13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1):
        day_cells = cells if days == 13 else cells[500:520]
        write_shard(
            directory,
            day_cells,
            [make_result(cell.id, cell.accepted.states[0]) for cell in day_cells],
            hour=-24 * days,
            whole=days == 13,
        )
    verdicts = ["failed: Allreduce broke"] * 300 + ["passed"] * 690
    packages = PACKAGES | {"xgboost": "2.1.4"}
    results = [
        make_result(cell.id, verdict, packages=packages) for cell, verdict in zip(cells[10:], verdicts, strict=True)
    ]
    for failure in results[:300]:
        failure.runs[0].reason = "said in other words"
    write_shard(directory, cells[10:], results, whole=False)
    output.write_report(build_content(merge.load_results([directory])), directory / "report", pytest.fail)
    return directory / "report"


@pytest.fixture
def page(browser, report):
    page, errors = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or errors.append(request.url))
    page.goto((report / "index.html").as_uri())
    yield page
    page.close()
    assert not errors


def list_visible_cells(page):
    return page.locator("#grid .cell:visible").evaluate_all("cells => cells.map(cell => cell.dataset.cell)")


def open_run(page, name):
    with page.expect_navigation():
        page.locator(f".cell[data-cell^='{name}'] .open").click()


def test_changes_precede_grid_and_name_package(page):
    assert page.locator("h1").inner_text().endswith("4 of 13 cells need attention")
    assert page.locator("#changes").bounding_box()["y"] < page.locator("#grid").bounding_box()["y"]
    summary = page.locator(".change summary").first.inner_text()
    assert summary.startswith("regressed") and "xgboost 2.0.3 → 2.1.4" in summary


def test_filters_hide_nonmatching_cells(page):
    page.get_by_label("needs attention").check()
    assert len(list_visible_cells(page)) == 4
    page.get_by_label("needs attention").uncheck()
    page.locator("#filters [value=recovered]").check()
    assert list_visible_cells(page) == ["known/recovered", "s/back"]
    page.get_by_role("searchbox").fill("BACK")
    assert (list_visible_cells(page), page.locator("output").inner_text()) == (["s/back"], "1 of 13 cells")
    assert page.locator("#grid tbody:visible").count() == 1


def test_each_verdict_has_unique_symbol_and_label(page):
    texts = {tuple(text.split()) for text in page.locator("#grid .cell .verdict").all_inner_texts()}
    assert {label for _, label in texts} == {*Verdict, "lost", "unresolvable"}
    assert len({symbol for symbol, _ in texts}) == len(texts)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_verdict_contrast_is_sufficient_in_both_color_schemes(page, scheme):
    page.emulate_media(color_scheme=scheme)
    ratios = [element.evaluate(CONTRAST_JS) for element in page.locator(".cell .verdict").all()]
    assert len(ratios) == 13
    assert all(ratio > 4.5 if scheme == "dark" else ratio < 1 / 4.5 for ratio in ratios)


def test_cell_links_to_run_page_and_history(page):
    open_run(page, "s/back")
    assert page.locator("#timeline .name").all_text_contents() == ["job", "rank 0", "rank 1"]
    assert [page.locator(f"#timeline .{kind}:visible").count() for kind in ("fault", "redone")] == [1, 10]
    assert page.locator("#metric b").all_inner_texts() == ["0.51", "0.5"]
    assert "so the kernel says" in page.locator("#evidence").inner_text()
    assert re.fullmatch(
        r"windthrow matrix s.yaml --cell s/back --lock /\S+/back", page.locator("#command").inner_text()
    )
    with page.expect_navigation():
        page.locator(".history a").first.click()
    assert "hung" in page.locator(".outcome h2").inner_text()


@pytest.mark.parametrize("cell", [None, "s/back", "s/broken"])
def test_markup_in_logs_names_and_causes_is_escaped(page, cell):
    if cell:
        open_run(page, cell)
    assert XSS_PAYLOAD in page.locator("#logs" if cell else "#changes").inner_text()
    assert page.locator("main img, a[href^=javascript]").count() == 0
    assert page.locator("script").count() == (0 if cell else 1)
    assert page.title() != "ran"


def test_long_log_shows_head_and_tail(page):
    open_run(page, "s/broken")
    text = page.locator(".log").first.text_content()
    assert all(part in text for part in ("line 0\n", "4,001 lines are left out", "line 4999\n", "ValueError"))


def test_pages_fit_mobile_viewport(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    open_run(page, "s/back")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_large_report_shows_change_groups_in_first_viewport(page, large_report):
    page.goto((large_report / "index.html").as_uri())
    regression, fix = page.locator(".change summary").all()
    assert all(text in regression.inner_text() for text in ("300 cells", "xgboost 2.0.3 → 2.1.4", "Allreduce broke"))
    assert fix.inner_text().startswith("fixed") and fix.bounding_box()["y"] < page.viewport_size["height"]
    get_colour_js = "badge => getComputedStyle(badge).backgroundColor.match(/\\d+/g).map(Number)"
    (bad_red, bad_green, _), (fix_red, fix_green, _) = (
        item.locator(".news").evaluate(get_colour_js) for item in (regression, fix)
    )
    assert bad_red > bad_green and fix_red < fix_green


def test_old_results_are_marked_and_counted_as_stale(page, large_report):
    page.goto((large_report / "index.html").as_uri())
    assert page.locator(".lead").inner_text() == "1000 cells: 300 regressed; 1 fixed; 689 unchanged; 10 stale."
    page.get_by_label("stale").check()
    assert len(list_visible_cells(page)) == 10 and re.search(
        r"1[34] days old", page.locator(".cell:visible").first.inner_text()
    )


def test_grid_fits_800px_with_sticky_header_and_hides_empty_columns(page, large_report):
    page.set_viewport_size({"width": 800, "height": 700})
    page.goto((large_report / "index.html").as_uri())
    assert (page.evaluate("document.documentElement.scrollWidth"), page.locator("th.night:visible").count()) == (
        800,
        14,
    )
    page.locator("[data-cell='s50/case5']").scroll_into_view_if_needed()
    assert page.locator("#grid thead th").first.bounding_box()["y"] == 0
    page.get_by_role("searchbox").fill("allreduce")
    assert (len(list_visible_cells(page)), page.locator("th.night:visible").count()) == (300, 2)
    assert page.locator(".cell:visible").first.locator(".night:visible").count() == 2


def open_standalone_page(page, directory):
    (directory / "run.html").write_text(
        pages.render_standalone_page(directory, Scrubber(), "windthrow replay k.zip"), "utf-8"
    )
    page.goto((directory / "run.html").as_uri())
    return page


def test_kit_page_shows_error_replay_command_and_log_link(page, tmp_path):
    builder = (
        RecordBuilder(tmp_path, expect="failed")
        .add_log("\n".join(["fine"] * 200))
        .add_log("KeyError: 'label' in /data/7", "worker-1", "workers")
    )
    outcome = open_standalone_page(
        page,
        finish_record(builder.add_log("Traceback (most recent call last):\nKeyError: 'label' in /data/7").exit_job(1)),
    ).locator(".outcome")
    assert "KeyError" in outcome.inner_text() and "windthrow replay k.zip" in outcome.inner_text()
    assert "as expected" not in page.locator("main").inner_text()
    outcome.get_by_text("See it in the log").click()
    line = page.locator("#cause")
    assert "KeyError" in line.inner_text() and 0 < line.bounding_box()["y"] < page.viewport_size["height"]


def test_hang_has_consistent_duration_and_stacks_named_by_rank(page, tmp_path):
    builder = RecordBuilder(tmp_path)
    builder.add_rounds(builder.start_attempt(), 3).add_idle_samples(180, starved=0.5).add_event(
        "stall", seconds=90, window=90
    )
    for node, pid in (("head", 5), ("worker-1", 3), ("worker-0", 2)):
        file = f"stacks/{node}-{pid}.txt"
        builder.writer.append_text(file, f"process {pid}\nframes")
        builder.add_event("dump", node=node, pid=pid, title="python", state="waiting", threads=[], file=file)
    open_standalone_page(page, finish_record(builder.add_event("finished")))
    assert "no progress for 90s" in page.locator("#reason").inner_text()
    assert set(page.locator("#timeline .stuck title").all_text_contents()) == {"stuck in round 3 for 181s"}
    assert "The verdict counts 90s of the last 181s" in page.locator("main").inner_text()
    names = page.locator("#dumps summary b").all_inner_texts()
    assert names == ["rank 0 on worker-0", "rank 1 on worker-1", "the job's script"]


@pytest.mark.parametrize("metric_text", ["nan", "inf"])
def test_nonfinite_metric_has_empty_bar_and_twin_has_full_bar(page, tmp_path, metric_text):
    builder = RecordBuilder(tmp_path, [KILL], {"metric": METRIC})
    builder.create_twin().add_training().add_log("rmse=0.5").exit_job()
    open_standalone_page(
        page,
        finish_record(
            builder.add_failed_attempt().add_training(first=10, planned=20).add_log(f"rmse={metric_text}").exit_job()
        ),
    )
    assert page.locator(".track i").evaluate_all("bars => bars.map(bar => bar.style.width)") == ["0%", "100%"]
