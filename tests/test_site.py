"""The pages, in headless Chromium."""

import dataclasses
import shutil

import pytest
from playwright.sync_api import sync_playwright

import compbench
from helpers import cli, noisy, predicted, serving

HOSTILE = "</title></script><img src=x onerror=alert(1)>\"'{{7*7}}"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def launders(cells, *_):
    return cells - (cells % 3 == 1)


@pytest.fixture(scope="module")
def site(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    risky = {"link": "javascript:alert(1)", "readout": HOSTILE, HOSTILE: [HOSTILE], "supervision": HOSTILE}
    entries = {
        "best": (
            noisy(0.95),
            {"supervision": "axis labels", "readout": "probe", "link": "https://example.org/?a=1&b=2"},
        ),
        "middling": (noisy(0.6), {"supervision": "flat labels", "readout": "probe"}),
        "launderer": (launders, {"supervision": "masks"}),
        HOSTILE: (noisy(0.3), risky),
    }
    for number, (method, (predictor, about)) in enumerate(entries.items()):
        predicted(dataset, predictor, method, about=about).save(folder / f"in/{number}.json")
    compbench.write_site(compbench.rank(folder / "in", dataset.folder), folder)
    assert (
        cli("score", folder / "in/2.json", "--data", dataset.folder, "--report", folder / "report.html").returncode == 0
    )
    with serving(folder) as (address, _):
        yield address


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, site):
    """No page may log an error, open a dialog, or load anything besides itself."""
    page, trouble = browser.new_page(), []
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda happened: trouble.append(str(happened)))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
    page.goto(site)
    yield page
    page.close()
    assert trouble == []


def methods(page):
    return page.locator("tbody th a:visible").all_inner_texts()


def test_sorting_by_keyboard(page):
    assert methods(page) == ["best", "middling", HOSTILE, "launderer"]
    page.get_by_role("button", name="Many-to-one").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert methods(page)[0] == "launderer"
    assert page.locator("[aria-sort=descending]").inner_text() == "Laundering gap"
    page.keyboard.press("Space")
    assert methods(page)[-1] == "launderer"


def test_filters_act_on_the_table(page):
    page.get_by_label("Readout").select_option("probe")
    assert methods(page) == ["best", "middling"]
    page.get_by_label("Supervision").select_option("flat labels")
    assert methods(page) == ["middling"]
    page.get_by_role("searchbox").fill("BEST")
    assert page.locator("output").inner_text() == "0 of 4 rows"


def test_what_a_submitter_wrote_stays_text(page):
    assert page.locator("img[src=x]").count() == 0
    page.get_by_role("rowheader").get_by_role("link", name=HOSTILE).click()
    assert page.locator("h1").inner_text() == HOSTILE
    assert page.get_by_text("javascript:alert(1)").is_visible()
    assert page.locator("a, img[src=x]").count() == 1
    page.get_by_role("link").click()
    page.get_by_role("rowheader").get_by_role("link", name="best").click()
    assert page.locator("dd a").get_attribute("href") == "https://example.org/?a=1&b=2"


def test_the_report_shows_real_mistakes(page, site, dataset):
    page.goto(f"{site}/report.html")
    mistakes = page.locator(".mistakes figure").all()
    assert len(mistakes) == 9 * 6
    for mistake in mistakes[::5]:
        truth = dataset.grid.cells[dataset.answers.cells[dataset.test_positions[mistake.locator("code").inner_text()]]]
        assert mistake.locator(".truth").inner_text() == truth != mistake.locator(".prediction").inner_text()
        assert not truth.endswith("pattern")


@pytest.mark.parametrize("path", ["index.html", "report.html"])
def test_it_fits_a_phone_and_follows_dark_mode(path, page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{site}/{path}")
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
    assert page.evaluate("() => document.images.length > 5 && [...document.images].every(image => image.naturalWidth)")
    for scheme, paper in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(18, 22, 27)")):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("() => getComputedStyle(document.body).backgroundColor") == paper


def test_a_diagnosis_fits_a_phone_and_keeps_the_encoders_name_as_text(page, dataset, tmp_path):
    encoder = dataclasses.replace(compbench.load_encoder("pixels"), name=HOSTILE)
    compbench.write_diagnosis(compbench.diagnose(dataset, encoder, scenes=9), tmp_path / "index.html")
    page.set_viewport_size({"width": 375, "height": 700})
    with serving(tmp_path) as (address, _):
        page.goto(address)
    assert page.inner_text("h1") == HOSTILE
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [192] * 30
