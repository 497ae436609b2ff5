"""The pages, in headless Chromium."""

import msgspec
import pytest
from playwright.sync_api import expect

import compbench
from compbench.baselines.companions.diagnosis.findings import Energy
from compbench.benchmark.scoring.estimates import Estimate
from compbench.benchmark.scoring.metrics import METRICS
from compbench.leaderboard.exports.tables import suite_table
from compbench.workflows.diagnosis_page import verdict
from helpers import noisy, predicted, serving

HOSTILE = "</title></script><img src=x onerror=alert(1)>\"'{{7*7}}"


ENCODERS = {"org/large": (0.95, 300), "org/base": (0.6, 86), "lab/base-twin": (0.6, 86), "org/small": (0.35, 22)}
OTHERS = ["org/small layer 3 + standard", "org/small layer 6 + standard", "org/small + so-opf", "launderer", HOSTILE]

CONTRASTS = """selector => [...document.querySelectorAll(selector)].map(cell => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const luminance = colour => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(value => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const ratio = luminance(getComputedStyle(cell).color) / luminance(getComputedStyle(cell).backgroundColor);
  return Math.max(ratio, 1 / ratio);
})"""


def launders(cells, *_):
    return cells - (cells % 3 == 1)


@pytest.fixture(scope="module")
def submissions(built, dataset):
    """A suite of two datasets, with four encoders, a control, and five other methods."""
    risky = {"link": "javascript:alert(1)", HOSTILE: [HOSTILE], "control": True}
    risky |= dict.fromkeys(["encoder", "readout", "supervision", "description"], f"{HOSTILE}\0$^$")
    standard = {"readout": "standard", "supervision": "axis labels", "link": "https://example.org/?a=1&b=2"}
    small = standard | {"encoder": "org/small"}
    entries = {
        f"{name} + standard": (noisy(accuracy), standard | {"encoder": name, "parameters": millions * 10**6})
        for name, (accuracy, millions) in ENCODERS.items()
    }
    entries["random-vit + standard"] = noisy(0.2), standard | {"encoder": "random-vit", "control": True}
    others = [
        (noisy(0.45), small | {"layer": 3}),
        (noisy(0.75), small | {"layer": 6}),
        (noisy(0.85), small | {"readout": "so-opf", "supervision": "flat labels"}),
        (launders, {"supervision": "masks"}),
        (noisy(0.05), risky),
    ]
    entries |= zip(OTHERS, others, strict=True)
    return [
        predicted(each, predictor, method, about=about)
        for each in (dataset, built("mujoco", scenes=50, size=32))
        for method, (predictor, about) in entries.items()
    ]


@pytest.fixture(scope="module")
def ranking(submissions):
    return compbench.rank(submissions, suites=[compbench.Suite("both", ("shapes3d", "mujoco"))])


@pytest.fixture(scope="module")
def site(ranking, submissions, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    compbench.write_site(ranking, folder, docs="../docs/")
    compbench.write_site(compbench.rank(submissions[:4]), folder / "plain")
    compbench.write_report(next(each for each in submissions if each.method == "launderer"), folder / "report.html")
    with serving(folder) as (address, _):
        yield address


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


def rows(page):
    """The rank, range and name of each visible row of the first table."""
    visible = page.locator(".ranking").first.locator("tbody tr:visible").all()
    return [tuple(row.locator(".rank, .range, .name a").all_inner_texts()) for row in visible]


def names(page):
    return [row[-1] for row in rows(page)]


def test_the_first_table_ranks_the_suites_encoders_with_the_controls_as_references(page, ranking):
    (suite,) = ranking.suites
    assert [row[:2] for row in rows(page)] == [("1", "1"), ("2", "2–3"), ("3", "2–3"), ("4", "4"), *[("-", "-")] * 2]
    assert names(page) == [*(entry.encoder for entry in suite.encoders), "random-vit + standard", HOSTILE]
    assert page.inner_text(".answer") == f"org/large scores highest, with {suite.encoders[0].score:.3f}."
    bar = page.locator(".bar").first
    span, line = bar.bounding_box(), bar.locator("i").first.bounding_box()
    assert (line["x"] - span["x"]) / span["width"] == pytest.approx(suite.controls[0].score, abs=0.01)
    assert {"standard", "so-opf", "random-vit"} < set(page.locator("#glossary dt").all_inner_texts())
    for board in ranking.boards:
        assert board.dataset.manifest.recipe["description"] in page.inner_text("#task")
    assert page.locator("#task .pair").count() == 6


def test_with_no_suite_there_is_no_overall_table(page, site):
    page.goto(f"{site}/plain/")
    assert page.locator(".ranking").count() == 1
    assert page.locator("h2").first.inner_text().startswith("shapes3d")
    assert page.get_by_role("link", name="Docs").count() == 0


def test_links_lead_to_the_paper_the_docs_and_files_that_exist(page, site):
    assert page.get_by_role("link", name="Paper").get_attribute("href") == "https://arxiv.org/abs/2608.06174"
    docs = [page.get_by_role("link", name=name).get_attribute("href") for name in ("Docs", "the steps", "the format")]
    assert docs == [
        "../docs/index.html",
        "../docs/how-to/leaderboard.html#submitting",
        "../docs/reference/submissions.html",
    ]
    assert "compbench run both" in page.inner_text("#submit")
    assert "2608.06174" in page.inner_text("#cite pre")
    targets = page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
    for target in {each for each in targets if not each.startswith(("https:", "../"))}:
        file, _, anchor = target.partition("#")
        response = page.request.get(f"{site}/{file}")
        assert response.ok
        assert not anchor or f'id="{anchor}"' in response.text()


def test_filtered_rows_are_ranked_among_themselves(page, site, submissions):
    page.goto(f"{site}/methods.html")
    page.get_by_role("searchbox").fill("Standard  ORG")
    kept = [each for each in submissions if each.method.startswith("org") and each.method.endswith("standard")]
    (suite,) = compbench.rank(kept, suites=[compbench.Suite("both", ("shapes3d", "mujoco"))]).suites
    assert rows(page) == [tuple(row[:3]) for row in suite_table(suite).text_rows()[1:]]
    assert page.inner_text("output") == "15 of 30 rows"
    page.get_by_role("searchbox").fill("small so-opf")
    assert rows(page) == [("1", "1", "org/small + so-opf")]


def test_the_view_survives_reloading_and_going_back(page, site):
    page.goto(f"{site}/methods.html")
    page.get_by_label("Readout").first.select_option("standard")
    page.get_by_role("searchbox").fill("small")
    page.get_by_role("button", name="Method").first.click()
    view = rows(page)
    assert [row[0] for row in view] == ["3", "2", "1"]
    page.reload()
    assert rows(page) == view
    page.get_by_role("link", name="layer 3").first.click()
    page.wait_for_url("**/entries/*")
    page.go_back()
    assert (rows(page), page.get_by_role("searchbox").input_value()) == (view, "small")
    page.goto(f"{site}/methods.html?readout=gone&suite-1=nothing")
    assert len(rows(page)) == 10


def test_sorting_by_keyboard_keeps_empty_values_last(page):
    page.get_by_role("button", name="Parameters").focus()
    page.keyboard.press("Enter")
    assert (page.inner_text("[aria-sort=descending]"), names(page)[0]) == ("Parameters", "org/large")
    page.keyboard.press("Space")
    assert (names(page)[0], names(page)[3], names(page)[-1]) == ("org/small", "org/large", HOSTILE)


@pytest.mark.parametrize(("path", "count"), [("index.html", 11), ("methods.html", 2)])
def test_each_label_in_a_chart_stands_clear_and_opens_its_own_entry(path, count, page, site):
    """Two of the encoders have the same size and nearly the same score."""
    page.goto(f"{site}/{path}")
    links = page.locator(".chart a text")
    assert links.count() >= count
    for number in range(links.count()):
        label = links.nth(number).text_content()
        links.nth(number).click()
        page.wait_for_url("**/entries/*")
        assert all(part in page.inner_text("h1") for part in label.split("…"))
        page.go_back()


def test_what_a_submitter_wrote_stays_text(page):
    assert page.locator("img[src=x]").count() == 0
    assert HOSTILE in page.inner_text("#glossary")
    page.get_by_role("rowheader").get_by_role("link").last.click()
    assert page.locator("h1").inner_text() == HOSTILE
    assert page.get_by_text("javascript:alert(1)").is_visible()
    assert page.locator("main a, img[src=x]").count() == 0
    page.get_by_role("link", name="Leaderboard").click()
    page.get_by_role("rowheader").get_by_role("link").first.click()
    assert page.locator("dd a").get_attribute("href") == "https://example.org/?a=1&b=2"


@pytest.mark.parametrize(("is_report", "count"), [(False, 8), (True, 9 * 6)])
def test_entry_pages_and_reports_show_real_mistakes_and_define_each_metric(is_report, count, page, site, dataset):
    page.goto(f"{site}/{'report' if is_report else 'methods'}.html")
    if not is_report:
        page.get_by_role("link", name="launderer").first.click()
    mistakes = page.locator(".mistakes figure").all()
    assert len(mistakes) == count
    for mistake in mistakes[:: count // 8]:
        label = dataset.grid.cells[
            dataset.test_labels.cells[dataset.test_positions[mistake.locator("code").inner_text()]]
        ]
        assert mistake.locator(".label").inner_text() == label != mistake.locator(".prediction").inner_text()
        assert not label.endswith("pattern")
    assert page.locator(".map.large b").all_inner_texts() == ["0.000", "0.000", "1.000"] * 3
    assert page.locator(".metrics dd p").count() == page.locator(".metrics dt").count() == len(METRICS)
    by_fold = [float(text) for text in page.locator("#folds td:first-of-type").all_inner_texts()]
    assert float(page.locator(".metrics b").first.inner_text()) == pytest.approx(sum(by_fold) / 9, abs=1e-3)


@pytest.mark.parametrize("path", ["index.html", "methods.html", "report.html"])
def test_nothing_is_out_of_sight_on_a_phone(path, page, site):
    page.set_viewport_size({"width": 375, "height": 740})
    page.goto(f"{site}/{path}")
    assert page.evaluate("() => document.documentElement.scrollWidth") == 375
    overflowing = "elements => elements.filter(each => each.scrollWidth > each.clientWidth + 1).map(e => e.innerText)"
    assert page.eval_on_selector_all(".scroll, th, td", overflowing) == []
    assert page.evaluate("() => [...document.images].every(image => image.naturalWidth)")


def test_heat_maps_are_legible_in_both_themes(page, site):
    page.goto(f"{site}/report.html")
    page.eval_on_selector_all(".heat", "cells => cells.forEach((c, n) => c.style.setProperty('--share', n % 21 / 20))")
    for scheme, paper in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(18, 22, 27)")):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("() => getComputedStyle(document.body).backgroundColor") == paper
        assert min(page.evaluate(CONTRASTS, ".heat")) >= 4.5


@pytest.fixture(scope="module")
def diagnosis(dataset):
    return compbench.diagnose(dataset, "random-vit", scenes=9)


def test_a_diagnosis_has_labelled_charts_and_signals_what_scrolls(page, diagnosis, tmp_path):
    named = diagnosis._replace(findings=msgspec.structs.replace(diagnosis.findings, encoder=HOSTILE))
    compbench.write_diagnosis(named, tmp_path / "index.html")
    page.set_viewport_size({"width": 375, "height": 700})
    with serving(tmp_path) as (address, _):
        page.goto(address)
    assert page.inner_text("h1") == HOSTILE
    assert page.inner_text(".answer") == "No. The layer that is read has no outlier tokens."
    labels = set(page.locator("svg text").all_text_contents())
    assert {"layer", "token norm (log scale)", "median", "token norm, up to the outlier cutoff"} < labels
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [192] * 30
    by_layer = page.locator(".wide").first
    expect(by_layer.get_by_text("Scroll sideways")).to_be_visible()
    page.set_viewport_size({"width": 1200, "height": 700})
    expect(by_layer.get_by_text("Scroll sideways")).to_be_hidden()


@pytest.mark.parametrize(
    ("share", "low", "answer"), [(0.01, 0, "No."), (0.3, 0.2, "Yes."), (0.1, 0.01, "Not clearly.")]
)
def test_a_diagnosis_answers_its_question(share, low, answer, diagnosis):
    findings = msgspec.structs.replace(
        diagnosis.findings,
        layers=[msgspec.structs.replace(diagnosis.findings.layers[-1], outlier_share=0.02)],
        energy={"outliers": Energy(Estimate(share, (low, 0.4)), area=0.02)},
    )
    assert (
        verdict(findings) == f"{answer} Outlier tokens cover 2.0% of the patches and carry {share:.1%} of the change."
    )
