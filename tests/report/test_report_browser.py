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


@pytest.fixture
def page():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield browser.new_page()
        browser.close()


def test_the_report_is_whole_and_inert_at_any_width(page, tmp_path):
    path = tmp_path / "report.html"
    result = write(path)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())

    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.title() == page.inner_text("h1") == page.inner_text("pre") == MARKUP
    assert page.locator("script, u").count() == 0
    assert "_two & {{ 2 }}" in page.inner_text("main")
    assert f"{result.accuracy:.1%}" in page.inner_text(".lead")
    images = page.evaluate("[...document.images].map(image => [image.src, image.naturalWidth])")
    assert len(images) == 7
    assert all(source.startswith("data:image/svg+xml") and width for source, width in images)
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


LINES_OF = """([selector, word]) => {
    const texts = document.createTreeWalker(document.querySelector(selector), NodeFilter.SHOW_TEXT);
    while (!texts.nextNode().data.includes(word));
    const range = new Range(), start = texts.currentNode.data.indexOf(word);
    range.setStart(texts.currentNode, start);
    range.setEnd(texts.currentNode, start + word.length);
    return range.getClientRects().length;
}"""


def test_flags_stay_on_one_line_and_long_labels_on_the_paper(page, tmp_path):
    table, path = pl.read_csv(PLANE), tmp_path / "report.html"
    X = table.select("x", "y")
    y = [
        f"the group that was given dose number {k} on each day of the trial" for k in table["class"]
    ]
    command = "gaussfold evaluate a.csv 'y ~ .' --refit-priors --model naive-bayes --text id"
    notice = "To keep the column as it was typed, use --text with its name (or --header-row)."
    gf.write_report(path, gf.cross_validate(gf.LDA(), X, y), X, command=command, notices=[notice])
    page.goto(path.as_uri())
    assert (page.inner_text("pre"), page.inner_text(".notices p")) == (command, notice)
    words = [("pre", "--refit-priors"), ("pre", "naive-bayes"), ("pre", "--text")]
    words += [(".notices", "--text"), (".notices", "--header-row")]
    for width in range(300, 760, 20):
        page.set_viewport_size({"width": width, "height": 800})
        assert [word for word in words if page.evaluate(LINES_OF, word) != 1] == []

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 800})  # A4 within its margins
    assert page.evaluate("document.documentElement.scrollWidth") == 672
