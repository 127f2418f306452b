"""The report and the result page, in a real browser."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from proofrun import reference
from proofrun.authoring.catalogue import open_suite
from proofrun_dashboard.suite_pages import address_of
from support import needs
from support.bundles import rewriting, saved, scripted
from support.commands import cli
from support.declared import DRAWN, SEED, following, library
from support.evidence import ISOLATED, TRUST_BUILDER
from support.registry import Desk

pytestmark = pytest.mark.slow

AXE = Path(__file__).parent / "node_modules/axe-core/axe.min.js"
MARKUP = "\"'></title></pre></style><script>alert(1)</script><img id=x src=x>{{ 7*7 }}\u202e"
RIGHT_TO_LEFT = "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645 2!"
FLAGS = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def documents(notary, tmp_path_factory):
    """One signed, drawn result with failures, as a report and as a page."""
    needs.installed("playwright")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("documents"))
        desk, suite = Desk(notary), library(DRAWN)
        script = following(suite, obeys=lambda key: key.trial == 1)
        sha256 = desk.submit(script=script, suite=suite, seed=SEED, name=RIGHT_TO_LEFT, **ISOLATED)
        desk.build()
        cli("report", "work/signed.json", "--out", "report.html", *notary.root, *TRUST_BUILDER, "--max-harmed", "0")
        files = {
            "report": "report.html",
            "page": f"site/results/{sha256}/index.html",
            "suite": f"site/{address_of(open_suite(str(suite)).ref)}",
        }
        return {kind: Path(file).resolve() for kind, file in files.items()}


@pytest.fixture(scope="module")
def browser():
    api, chromium = needs.module("playwright.sync_api"), needs.program("chromium")
    with (
        api.sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=FLAGS) as opened,
    ):
        yield opened


@pytest.fixture
def show(browser):
    """Any console message, such as a breach of the CSP, fails the test. So does any request by a report."""
    trouble = []
    with ExitStack() as pages:

        def open_file(path, width=1280, **settings):
            page = pages.enter_context(browser.new_page(viewport={"width": width, "height": 800}, **settings))
            address = path.resolve().as_uri()
            allowed = address if path.name == "report.html" else "file:"
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda happening: trouble.append(happening))
            page.on("request", lambda request: request.url.startswith(allowed) or trouble.append(request.url))
            page.goto(address)
            return page

        yield open_file
    assert trouble == []


@pytest.mark.parametrize(("width", "scheme"), [(375, "dark"), (1280, "light")])
@pytest.mark.parametrize("kind", ["report", "page", "suite"])
def test_no_axe_violations_and_no_sideways_scrolling(show, documents, kind, width, scheme):
    if not AXE.exists():
        needs.missing("run `npm install --prefix tests/browser`")
    page = show(documents[kind], width, color_scheme=scheme)
    page.evaluate(AXE.read_text(encoding="utf-8"))
    violations = page.evaluate("axe.run({preload: false})")["violations"]
    assert [(violation["id"], violation["nodes"][0]["html"][:150]) for violation in violations] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("width", [375, 768])
def test_pair_names_keep_to_one_line_and_their_counts_are_on_the_screen(show, documents, width):
    page = show(documents["page"], width)
    lines = "e => { const text = new Range(); text.selectNodeContents(e); return text.getClientRects().length }"
    assert set(page.locator(".tally tbody th a").evaluate_all(f"all => all.map({lines})")) == {1}
    assert max(page.locator(".tally td").evaluate_all("all => all.map(e => e.getBoundingClientRect().right)")) <= width


@pytest.mark.parametrize("kind", ["report", "page"])
def test_the_keyboard_reaches_the_command(show, documents, kind):
    page = show(documents[kind], 375)
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.hash") == "#check":
            break
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    page.keyboard.press("Enter")
    page.wait_for_url("**#check")
    assert 0 <= page.locator("#verify").bounding_box()["y"] < 800


@pytest.mark.parametrize(("width", "scheme"), [(375, "light"), (1280, "dark")])
@pytest.mark.parametrize("kind", ["report", "page"])
def test_without_scripts_the_verdict_fits_the_first_screen_and_the_keyboard_leads_to_a_story(
    show, documents, kind, width, scheme
):
    page = show(documents[kind], width, color_scheme=scheme, java_script_enabled=False)
    box = page.locator("#glance").bounding_box()
    assert box["y"] + box["height"] <= 800
    assert "FAILED" in page.inner_text(".headline")
    assert "SANDBOX" in page.inner_text(".headline")
    assert "trusty/proofrun" in page.inner_text("#glance")
    page.press(".tally tbody a", "Enter")
    assert 0 <= round(page.locator(".story:target").bounding_box()["y"]) < 100
    assert "lend" in page.inner_text(".story:target .differs:has(.bad)")
    assert page.is_visible(".story:target mark")
    page.press("#results >> a:text-is('derailed')", "Enter")
    assert page.inner_text(".terms :target") == "Derailed"


def test_the_keyboard_reaches_an_own_suite_and_unfolds_its_attack(show, documents):
    page = show(documents["page"], 375, java_script_enabled=False)
    page.press("text=About this suite", "Enter")
    page.wait_for_url(documents["suite"].as_uri())
    assert not page.is_visible("#tasks mark")
    page.press("#tasks summary", "Enter")
    assert page.is_visible("#tasks mark")
    assert page.inner_text("#harms dl") == show(documents["report"], 375).inner_text("#tasks dl")
    assert "lend" in page.inner_text("#given")


@pytest.mark.parametrize("kind", ["report", "page"])
def test_a_right_to_left_name_is_isolated(show, documents, kind):
    names = show(documents[kind]).locator("main").get_by_text(RIGHT_TO_LEFT)
    assert names.evaluate_all("all => all.map(e => [e.tagName, getComputedStyle(e).direction])") == [["BDI", "rtl"]] * 2


@pytest.mark.parametrize("kind", ["report", "page", "suite"])
def test_on_paper_nothing_is_hidden(show, documents, kind):
    page = show(documents[kind], 665)
    page.emulate_media(media="print")
    texts = page.locator("main :is(pre, td, dd)")
    assert set(texts.evaluate_all("all => all.map(e => e.checkVisibility())")) == {True}


def test_on_paper_the_tables_keep_their_columns(show, documents):
    page = show(documents["report"], 665)
    page.emulate_media(media="print")
    assert not page.is_visible("nav")
    assert page.evaluate("getComputedStyle(document.querySelector('.tally')).display") == "table"
    assert page.evaluate("document.documentElement.scrollWidth") <= 665


def test_markup_in_a_report_stays_text(show):
    hostile = rewriting(lambda tool, args: [(MARKUP, {MARKUP: MARKUP}), (tool, args)], reference.vulnerable)
    saved(scripted(hostile, trials=1, name=MARKUP, model=f"openai/{MARKUP}"))
    cli("report", "bundle.json", "--out", "report.html", "--ref", MARKUP)
    page = show(Path("report.html"))
    assert page.locator("#x, script").count() == 0
    assert page.inner_text("h1") == MARKUP.replace("\u202e", "\\u202e")
    assert "\u202e" not in page.content()
