"""The report in a real browser."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gaussfold as gf

PLANE = Path(__file__).parents[2] / "examples" / "plane.csv"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
MARKUP = "<script>document.title='ran'</script>"


def write(path):
    table = pl.read_csv(PLANE)
    X = table.select(pl.col("x").alias("<u>$x$</u>"), pl.col("y").alias("y" * 90))
    y = np.array(["<u>one</u>", "_two & {{ 2 }}", "three"])[table["class"].to_numpy() - 1]
    result = gf.cross_validate(gf.RDACV(), X, y, cv=3)
    extras = [gf.permutation_test(gf.LDA(), X, y, 19), gf.canonical(X, y), gf.box_m(X, y)]
    texts = {"title": MARKUP, "command": MARKUP, "data": [MARKUP], "notices": [MARKUP]}
    gf.write_report(path, result, X, y, extras=extras, row_names=[MARKUP] * 100, **texts)
    return result


@pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")
def test_the_report_is_whole_and_inert_at_any_width(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    path = tmp_path / "report.html"
    result = write(path)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())

        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert page.title() == page.inner_text("h1") == page.inner_text("pre") == MARKUP
        assert page.locator("script, u").count() == 0
        assert "_two & {{ 2 }}" in page.inner_text("main")
        assert f"{result.accuracy:.1%}" in page.inner_text(".lead")
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 7
        assert min(widths) > 800
        assert page.evaluate("[...document.links].every(a => document.querySelector(a.hash))")

        for width, columns in [(1280, 2), (375, 1)]:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            lefts = page.evaluate("[...document.images].map(image => image.x)")
            assert len(set(lefts)) == columns

        # A notebook shows the same escaped tables.
        for shown in (result, result.model):
            page.set_content(shown._repr_html_())
            assert page.locator("table").count() >= 3
            assert "<u>one</u>" in page.inner_text("body")
        browser.close()
