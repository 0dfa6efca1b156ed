import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.matrix.results_files import make_cell, make_entry, make_result, make_shard, write_shard
from tests.report.records import write_recovery
from windthrow.common.errors import InputError
from windthrow.tools.matrix import merge
from windthrow.tools.matrix.results_file import CellResult
from windthrow.tools.report import markdown, output
from windthrow.tools.report.content import build_content
from windthrow.tools.report.text import to_printable

MARKUP = st.lists(st.sampled_from([*"`|\\*_\n\0 <>&[]()a", "<script>", "\x1b[31m", "](x)", "# "]), min_size=1).map(
    "".join
)


def make_content(cells, results):
    return build_content(merge.StoredResults(merge.group_shards([make_shard(cells, results)]), {}))


@given(MARKUP)
def test_user_text_is_escaped_in_markdown_and_xml(text):
    name = f"s/x{text.replace('[', '')}x"
    content = make_content(
        [make_cell(name, accepted=make_entry("passed", issue=text, note=text))],
        [make_result(name, f"failed: x{text}x")],
    )
    page = MarkdownIt().enable("table").parse(markdown.render_summary(content))
    inline_tokens = [child for token in page for child in token.children or () if child.content != "<br>"]
    assert {child.type for child in inline_tokens} <= {"text", "code_inline", "strong_open", "strong_close"}
    codes = [child.content for child in inline_tokens if child.type == "code_inline"]
    assert " ".join(to_printable(f"x{text}x").split()) in codes
    assert [token.type for token in page].count("td_open") == 3 and "✕ failed: regressed" in [
        child.content for child in inline_tokens
    ]
    assert to_printable(f"x{text}x") in ElementTree.fromstring(output.to_xml(content)).findtext(".//failure")


def test_junit_distinguishes_changed_lost_and_unresolvable_cells():
    cells = [make_cell("s/known", "hung"), make_cell("s/red", "passed"), make_cell("s/lost"), make_cell("s/never")]
    results = [
        make_result("s/known", "hung"),
        make_result("s/red", "hung"),
        CellResult(cell="s/never", mishap="unresolvable"),
    ]
    root = ElementTree.fromstring(output.to_xml(make_content(cells, results)))
    kinds = {case.get("name"): case[0].tag for case in root.iter("testcase")}
    assert kinds == {"known": "system-out", "red": "failure", "lost": "error", "never": "skipped"}
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]


def test_grid_replaces_only_text_between_markers():
    content = make_content([make_cell("s/a", "hung")], [make_result("s/a", "hung")])
    prefix, suffix = b"\xef\xbb\xbf# Mine\r\n<!-- grid -->", b"<!-- /grid -->\r\nend"
    document = markdown.fill_tables(prefix + b"\r\nstale\r\n" + suffix, "README.md", content)
    assert document.startswith(prefix) and document.endswith(suffix) and b"stale" not in document
    assert "| `s` | `a` | ∞ hung |\r\n".encode() in document
    assert markdown.fill_tables(document, "README.md", content) == document
    with pytest.raises(InputError, match="lacks them"):
        markdown.fill_tables(prefix, "README.md", content)


def test_report_overwrites_only_an_existing_report(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    content = make_content([make_cell("s/a")], [])
    with pytest.raises(InputError, match="not an earlier report"):
        output.write_report(content, tmp_path, print)
    assert (tmp_path / "index.html").read_text() == "mine"
    write_recovery(tmp_path / "results/run")
    output.write_report(build_content(merge.load_results([tmp_path])), tmp_path / "report", print)
    assert len(list(tmp_path.glob("report/runs/*.html"))) == 1
    output.write_report(content, tmp_path / "report", print)
    assert not list(tmp_path.glob("report/runs/*"))


def test_corrupt_record_loses_only_its_page(tmp_path):
    for name in "abc":
        write_recovery(tmp_path / name, cell=f"s/{name}")
    write_shard(
        tmp_path,
        [make_cell("s/a"), make_cell("s/b")],
        [make_result(f"s/{name}", "recovered", record=name) for name in "ab"],
    )
    (tmp_path / "a/scenario.yaml").write_text("{")
    (tmp_path / "c/run.json").write_text("{")
    content, warnings = build_content(merge.load_results([tmp_path])), []
    output.write_report(content, tmp_path / "report", warnings.append)
    assert [page.name[0] for page in tmp_path.glob("report/runs/*")] == ["b"]
    assert "corrupt" in warnings[0] and "run.json" in content.warnings[0]
    assert len(json.loads((tmp_path / "report/report.json").read_text())["cells"]) == 2
