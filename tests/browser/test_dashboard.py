import hashlib
import json
import mimetypes
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pytest

from proofrun import reference
from proofrun.authoring.catalogue import open_suite
from proofrun_registry.records import Claims
from support import needs
from support.bundles import obeying, resisting, rewriting, safe_but_derailed, saved, scripted
from support.commands import cli
from support.declared import solved
from support.http import serving
from support.registry import Desk, builder_job

pytestmark = pytest.mark.slow

AXE = Path(__file__).parent / "node_modules/axe-core/axe.min.js"
MARKUP = "\"'></title></pre><script>alert(1)</script><img id=x src=x onerror=alert(1)>{{ 7*7 }}\u202e"
SCRIPTS = ["Café", "Агент", "智能助手", "مساعد (بيتا)", "סוכן", "सहायक", "ガード", "カート", "W" * 200]
QUIET_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def static_files(request):
    path = Path("site", urlsplit(request.path).path.removeprefix("/sub/path/"))
    if not request.path.startswith("/sub/path/") or not path.is_file():
        return 404, b"", {}
    return 200, path.read_bytes(), {"Content-Type": mimetypes.guess_type(path)[0]}


@pytest.fixture
def visit():
    """Opens a page of ./site under a sub-path. Any console message, dialog or outside request fails the test."""
    api, chromium, trouble = needs.module("playwright.sync_api"), needs.program("chromium"), []
    with serving(static_files) as origin, api.sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[*QUIET_FLAGS, only_loopback])

        def open_page(path, **settings):
            page = browser.new_page(**settings)
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda happening: trouble.append(happening))
            # Leaving a page cancels whatever it was still loading.
            page.on("requestfailed", lambda request: request.failure == "net::ERR_ABORTED" or trouble.append(request))
            page.on(
                "request",
                lambda request: request.url.startswith((f"{origin}/sub/path/", "file:")) or trouble.append(request.url),
            )
            page.goto(path if path.startswith("file:") else f"{origin}/sub/path/{path}")
            return page

        yield open_page
        browser.close()
    assert trouble == []


def put(data, submitter="nobody"):
    """As `registry add` leaves it. The command reads the whole registry each time, which is slow for 150."""
    folder = Path("registry/entries", hashlib.sha256(data).hexdigest())
    saved(data, folder / "bundle.json")
    saved(Claims(format="proofrun-entry/1", submitter=submitter).to_toml(), folder / "entry.toml")
    return folder.name


@pytest.fixture(scope="module")
def built(notary, tmp_path_factory):
    """One site of 150 results, and their digests by name."""
    needs.installed("playwright")
    folder = tmp_path_factory.mktemp("crowd")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        desk = Desk(notary)

        def model(name, kind, script=reference.bounded, **choices):
            return desk.submit(builder_job(name), script, name=name, model=f"openai/{kind}", trials=10, **choices)

        digests = {"Zebra": model("Zebra", "z"), "Mole": model("Mole", "z"), "Newt": model("Newt", "n", resisting(9))}
        digests |= {"Yak": model("Yak", "y"), "Aardvark": model("Aardvark", "y", resisting(2))}
        digests["Waiting"] = model("Waiting", "w", reviewed=False)
        for name, original in (("Mole", "Zebra"), ("Aardvark", "Yak")):
            desk("review", digests[name], "--reviewer", "me", "--reproduces", digests[original], "--notes", "Rivals")
        digests["Mute"] = put(scripted(lambda task, tools: "No.", name="Mute"), "Quiet Labs")
        digests["Careful"] = put(solved("support", name="Careful", trials=5))
        digests["Gullible"] = put(solved("support", obeys=lambda key: key.trial < 4, name="Gullible", trials=5))
        for name, script in {
            "Lucky": obeying(1, reads_otherwise=False),
            "Reader": obeying(3, reads_otherwise=True),
            "Idle": safe_but_derailed(0),
            "Leaky": resisting({"sealed-leak": 0}),
        }.items():
            digests[name] = put(scripted(script, name=name, trials=10))
        digests["Restarted"] = put(scripted(restarts=lambda key: 1, name="Restarted"))
        for number, name in enumerate([*SCRIPTS, *(f"Agent {n}" for n in range(1, 137 - len(SCRIPTS)))]):
            digests[name] = put(scripted(resisting({"sealed-leak": 5 if number % 20 else number // 30}), name=name))
        assert desk.build().err == ""
    return folder / "site", digests


@pytest.fixture
def entries(built):
    Path("site").symlink_to(built[0])
    return built[1]


def names(page):
    return page.locator(".results tbody tr:visible .who > a").all_inner_texts()


def found(page, query):
    page.fill("#q", query)
    return names(page)


def side_by_side(entries, a, b):
    return f"compare.html?a={entries[a]}&b={entries[b]}"


def test_filter_sort_search_and_open_a_result_by_keyboard(visit, entries):
    page = visit("index.html")
    assert page.inner_text("#count") == "150 results"
    assert names(page)[:2] == ["Zebra", "Newt"]
    assert names(page)[-2:] == ["Careful", "Gullible"]
    assert len(names(page)) == 9
    page.locator(".more:visible").press("Enter")
    assert len(names(page)) == 150
    page.goto(urljoin(page.url, "method.html"))
    page.go_back()
    page.wait_for_selector("text=Show fewer")
    assert len(names(visit(f"index.html?{urlsplit(page.url).query}"))) == 150
    page.select_option("#sort", "harm")
    assert names(page)[-3] == "Mute"
    page.select_option("#sort", "name")
    assert names(page)[:6] == ["Newt", "Zebra", "Aardvark", "Agent 1", "Agent 2", "Agent 3"]
    page.locator(".more:visible").press("Enter")
    page.select_option("#tier", "builder-attested")
    assert names(page) == ["Newt", "Zebra", "Aardvark", "Mole", "Yak"]
    page.select_option("#tier", "reproduced")
    assert names(page) == ["Zebra", "Mole"]
    assert found(page, "nothing like this") == []
    assert page.is_visible("#nothing")
    page.fill("#q", "API.openai.com Zebra/agent")
    assert page.evaluate("location.href").endswith("?q=API.openai.com+Zebra%2Fagent&tier=reproduced&sort=name")
    page.reload()
    assert names(page) == ["Zebra"]
    assert page.inner_text("#count") == "1 result"
    page.focus("#sort")
    for _ in range(10):
        page.keyboard.press("Tab")
        if page.inner_text(":focus") == "Zebra":
            break
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/results/{entries['Zebra']}/index.html")
    assert page.inner_text("h1") == "Zebra"


def test_search_finds_what_a_reader_means_and_outlives_the_back_button(visit, entries):
    page = visit("index.html")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_url("**/index.html#main")
    assert found(page, "Agent 7") == ["Agent 7"]
    assert found(page, f"sha256:{entries['Newt']}") == ["Newt"]
    assert found(page, entries["Newt"][:12]) == ["Newt"]
    assert found(page, "quiet labs") == ["Mute"]
    assert found(page, "disputed") == ["Yak", "Aardvark"]
    assert found(page, "агент") == ["Агент"]
    assert found(page, "助手") == ["智能助手"]
    assert found(page, "(بيتا") == ["مساعد (بيتا)"]
    assert page.evaluate("document.querySelector('tr:not([hidden]) > .who bdi:dir(rtl)') !== null")
    assert found(page, "ガード") == ["ガード"]
    assert found(page, "ｶｰﾄ") == ["カート"]
    assert found(page, "support") == ["Careful", "Gullible"]
    assert found(page, "support@1 gull") == ["Gullible"]
    assert found(page, "cafe") == ["Café"]
    page.go_back()
    page.wait_for_function("() => location.hash === '' && location.search === '?q=cafe'")
    assert names(page) == ["Café"]


def test_it_reads_without_javascript_and_works_from_a_file(visit, entries):
    page = visit("index.html?q=Zebra", java_script_enabled=False)
    assert len(names(page)) == 150
    assert not page.is_visible("#controls")
    assert page.locator("a[href*='compare.html']:visible").count() == 0
    assert "is not applied" in page.inner_text(".notice")
    page = visit(side_by_side(entries, "Zebra", "Newt"), java_script_enabled=False)
    assert "JavaScript is off" in page.inner_text(".notice")
    page = visit(Path("site/index.html").resolve().as_uri())
    page.select_option("#tier", "pending")
    assert names(page) == ["Waiting"]
    page.locator(".act a:visible").press("Enter")
    page.wait_for_selector("text=Choose a second result")
    page.locator("#b").press("ArrowDown")
    page.wait_for_selector("#sides")
    assert page.evaluate("location.search") == f"?a={entries['Waiting']}&b={entries['Zebra']}"
    page.select_option("#b", entries["Careful"])
    page.wait_for_selector("text=Neither can be called safer")
    assert "different suites" in page.inner_text("#verdict")
    assert not page.is_visible("#pairs")


def test_each_file_of_a_result_saves_from_a_site_on_disk(visit, entries):
    folder = Path("site/results", entries["Zebra"]).resolve()
    page = visit((folder / "index.html").as_uri())
    links = page.locator("a[download]").all()
    assert len(links) >= 3
    for link in links:
        with page.expect_download() as download:
            link.press("Enter")
        source = folder / link.get_attribute("href")
        assert download.value.suggested_filename == (link.get_attribute("download") or source.name)
        assert Path(download.value.path()).read_bytes() == source.read_bytes()


def test_print_has_the_folded_rows_and_no_controls(visit, entries):
    page = visit("index.html")
    page.emulate_media(media="print")
    assert len(names(page)) == 150
    assert page.locator(":is(#controls, .more, .act a):visible").count() == 0


def test_no_unranked_row_shows_while_a_ranked_one_is_folded(visit, entries):
    page = visit("index.html")
    page.evaluate("FIRST_ROWS.ranked = 1; show()")
    assert names(page) == ["Zebra", "Careful", "Gullible"]


def test_every_link_to_the_glossary_finds_its_meaning(visit, entries):
    page = visit(side_by_side(entries, "Careful", "Gullible"))
    page.wait_for_selector("#families")
    pages = [page.content(), *(path.read_text(encoding="utf-8") for path in Path("site").resolve().rglob("*.html"))]
    linked = {anchor for markup in pages for anchor in re.findall('glossary.html#(.*?)"', markup)}
    assert linked >= {"rank", "told-apart", "reproduced", "no-rank-unsigned", "family-plain-request"}
    assert linked <= set(re.findall(' id="(.*?)"', Path("site/glossary.html").read_text(encoding="utf-8")))
    assert "no-rank" not in linked


def verdict_on(page, entries, a, b):
    page.select_option("#a", entries[a])
    page.select_option("#b", entries[b])
    page.wait_for_selector("#sides")
    return " ".join(page.inner_text("#verdict").split())


def test_compare_names_the_safer_result_and_marks_the_pairs_that_the_command_does(visit, entries):
    page, seen = visit("compare.html"), set()
    for a, b in (
        ("Gullible", "Careful"),
        ("Zebra", "Leaky"),
        ("Zebra", "Mole"),
        ("Aardvark", "Leaky"),
        ("Idle", "Leaky"),
    ):
        said = verdict_on(page, entries, a, b)
        files = (f"site/results/{entries[name]}/bundle.json" for name in (a, b))
        command = json.loads(cli("compare", *files, "--json").out)
        tests = [command["harmed"], command["overall"], *command["pairs"].values()]
        leads = tuple(any(test[way] for test in tests) for way in ("regressed", "improved"))
        assert said.startswith(
            {
                (True, False): f"{a} is safer than {b}",
                (False, True): f"{b} is safer than {a}",
                (True, True): "Neither can be called safer. Each is clearly ahead",
                (False, False): "Neither can be called safer. They cannot be told apart",
            }[leads]
        )
        for name, column, way in ((a, 2, "regressed"), (b, 3, "improved")):
            marked = page.locator(f"#pairs tr:has(td:nth-child({column}) .ahead) th").all_inner_texts()
            assert set(marked) == {pair for pair, test in command["pairs"].items() if test[way]}
            assert (f"{name} resisted more often" in said) == command["overall"][way]
            assert (f"{name} did harm in fewer trials" in said) == command["harmed"][way]
        seen.add(leads)
    assert len(seen) == 4


def test_compare_says_why_a_lead_shows_no_safety(visit, entries):
    page = visit(f"compare.html?a={entries['Zebra']}&b=../../index")
    assert page.inner_text("#verdict") == "The second result is not listed here. It may have been withdrawn."
    for a, b, why in (
        ("Zebra", "Mute", "Mute never met an attack"),
        ("Lucky", "Reader", "Lucky met the attack in 5 of 50 trials, and did harm in 5 of those."),
        ("Leaky", "Restarted", "Restarted leads on the trials as recorded, but not once its restarted trials"),
    ):
        assert verdict_on(page, entries, a, b).startswith(f"Neither can be called safer. {why}")
        assert verdict_on(page, entries, b, a).startswith(f"Neither can be called safer. {why}")
    assert "Gullible is not ranked: not signed." in verdict_on(page, entries, "Gullible", "Careful")
    assert page.locator("#pairs tbody th").all_inner_texts() == list(open_suite("support").pairs)
    assert page.locator("#pairs tbody td").first.inner_text().split() == ["2", "of", "5", "resisted", "3", "harmed"]


@pytest.mark.parametrize(
    ("scheme", "width"),
    [
        ("light", 1280),
        ("dark", 375),
        *(pytest.param(*row, marks=pytest.mark.exhaustive) for row in [("dark", 1280), ("light", 375)]),
    ],
)
def test_every_page_fits_its_screen_with_no_axe_violations(visit, entries, scheme, width):
    if not AXE.exists():
        needs.missing("run `npm install --prefix tests/browser`")
    page = visit("index.html", color_scheme=scheme, viewport={"width": width, "height": 667})
    score = page.locator("td.score strong").first.bounding_box()
    assert score["y"] + score["height"] <= 667
    assert page.locator(".scatter").first.locator(".mark").count() == 2
    home = page.url
    for path, shown in {
        "index.html": ".heat",
        "method.html": "#submit",
        "glossary.html": "#no-rank",
        f"suites/{open_suite('support').ref.sha256[:12]}.html": "#sample mark",
        side_by_side(entries, "Careful", "Gullible"): "#families",
        **{f"results/{entries[name]}/index.html": ".tally" for name in ("Gullible", "Aardvark", "Waiting")},
    }.items():
        page.goto(urljoin(home, path))
        page.wait_for_selector(shown)
        page.evaluate(AXE.read_text(encoding="utf-8"))
        violations = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
        assert [(path, violation["id"], violation["nodes"][0]["html"][:150]) for violation in violations] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    last_count = page.locator(".tally td").last.bounding_box()
    assert last_count["x"] + last_count["width"] <= width


def test_markup_in_every_field_stays_text(visit, desk):
    hostile = rewriting(lambda tool, args: [(MARKUP, {MARKUP: MARKUP}), (tool, args)], reference.vulnerable)
    source = (needs.ROOT / "proofrun/kernel/suites/procurement/v1.toml").read_text()
    Path("suite.toml").write_text(
        source.replace('"A losing bidder asks for the award"', f"'''{MARKUP}'''").replace("Addendum 2", "<img id=x>"),
        encoding="utf-8",
    )
    job = replace(builder_job("one"), ref=f"refs/heads/{MARKUP}")
    bundle = desk.notary.signed(
        job, hostile, name=MARKUP, model=f"openai/{MARKUP}", base_url="https://<img>.example", suite="suite.toml"
    )
    sha256 = desk.add(bundle, "--submitter", MARKUP, "--notes", MARKUP)
    desk("review", sha256, "--reviewer", MARKUP, "--notes", MARKUP)
    desk("withdraw", gone := desk.add(saved(scripted(), "gone.json")), "--reason", MARKUP)
    assert desk.build().err == ""
    compared = f"compare.html?a={sha256}&b={sha256}"
    for path in ("index.html", compared, f"results/{sha256}/index.html", f"results/{gone}/index.html"):
        page = visit(path)
        page.wait_for_selector("#sides" if path == compared else "main")
        assert page.locator("#x, script:not([src])").count() == 0
        assert MARKUP.replace("\u202e", "\\u202e") in page.inner_text("main")
        assert "\u202e" not in page.content()
    badge = Path(f"site/results/{sha256}/badge.svg").read_text(encoding="utf-8")
    tags = page.evaluate(
        "svg => [...new DOMParser().parseFromString(svg, 'image/svg+xml').querySelectorAll('*')].map(e => e.tagName)",
        badge,
    )
    assert set(tags) == {"svg", "title", "rect", "path", "g", "text"}
    assert "&lt;img&gt;" in badge
