"""A kit's page tells its recipient what a replay needs."""

import pytest

pytestmark = pytest.mark.xdist_group("chromium")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 1280), ("light", 390)])
def test_page_names_missing_inputs_and_how_to_install(browser, pack_failure, project, scheme, width):
    (project / "rows.csv").write_text("a,b\n1,2\n")
    members = pack_failure(files=["rows.csv"], pins="ray==2.9.3\nfeatures==1.0  # private\n")
    page = browser.new_page(offline=True, color_scheme=scheme, viewport={"width": width, "height": 800})
    page.set_content(members["run.html"].decode())
    text = page.locator(".outcome").inner_text()
    assert "The kit lacks 1 data file" in text and "features" in text
    assert "uv tool install" in text and "uv tool install" in members["ISSUE.md"].decode()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    page.close()


def test_complete_kit_claims_no_missing_input(pack_failure):
    assert "lacks" not in pack_failure()["run.html"].decode()
