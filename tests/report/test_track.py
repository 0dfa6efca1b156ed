from tests.matrix.results_files import make_cell, make_result, make_shard
from windthrow.checker.analysis.hangs import LibraryTimeout
from windthrow.checker.judgement import Recovery
from windthrow.tools.matrix import merge
from windthrow.tools.report import track
from windthrow.tools.report.content import build_content
from windthrow.tools.report.markdown import fill_tables


def render_rows(render_table, cells, results):
    text = render_table(build_content(merge.StoredResults(merge.group_shards([make_shard(cells, results)]), {})))
    return [[part.strip() for part in line.strip("|").split(" | ")] for line in text.splitlines() if "|" in line][2:]


def test_report_row_has_link_failure_fix_and_lost_case():
    fields = {"title": "It <b>spins", "source": "https://github.com/dmlc/xgboost/issues/1"}
    cells = [make_cell("s/a_fix", **fields), make_cell("s/bug", **fields), make_cell("other/no_source")]
    results = [make_result("s/a_fix", "passed"), make_result("s/bug", "hung: spinning")]
    [row] = render_rows(track.render_reports, cells, results)
    assert row[:2] == [f"[xgboost#1]({fields['source']})", "`s`<br>`It <b>spins`"]
    assert row[2:] == ["∞ hung: `spinning`<br>on `ray-2.9`", "`a_fix`"]
    [row] = render_rows(track.render_reports, [*cells, make_cell("s/later", **fields)], results)
    assert ("lost" in row[2], row[3]) == (True, "`a_fix`")


def test_table_is_unchanged_if_matrix_has_none_of_its_cells():
    content = build_content(
        merge.StoredResults(merge.group_shards([make_shard([make_cell("s/a")], [make_result("s/a", "passed")])]), {})
    )
    document = b"".join(b"<!-- %s -->\nold\n<!-- /%s -->\n" % (name, name) for name in (b"reports", b"survival"))
    assert fill_tables(document, "README.md", content) == document


def test_survival_table_shows_recovery_costs_and_lost_cells():
    cells = [make_cell(f"survival/{case}", tags=["survival"], trainer="xgboost_ray") for case in "abcd"]
    results = [
        make_result("survival/a", "recovered"),
        make_result("survival/b", "recovered"),
        make_result("survival/c", "hung"),
    ]
    results[0].runs[0].recoveries = [Recovery(notice=1, resume=14.2, rounds_redone=3)]
    results[2].runs[0].gives_up = LibraryTimeout(library="xgboost", after=1800)
    [row] = render_rows(track.render_survival, cells, results)
    assert row[:3] == ["`xgboost_ray`", "↻ recovered<br>14s, 3 redone", "↻ recovered<br>no restart"]
    assert row[3] == "∞ hung<br>gives up after 30 min"
    assert "lost" in row[4]
