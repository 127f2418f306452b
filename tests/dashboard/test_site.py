import html
import re
import shlex
import shutil
from pathlib import Path

from proofrun import reference
from proofrun.authoring.catalogue import open_suite
from proofrun.kernel.suites.declared.families import wordings
from proofrun_dashboard import glossary
from support.bundles import resisting, saved, scripted
from support.commands import cli, load, process
from support.declared import DRAWN, library, solved
from support.evidence import ISOLATED, OWN_JOB
from support.registry import MODEL

OTHER_MODELS = "Models at other hosts or with other settings"


def files_in(directory):
    return {path.relative_to(directory): path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def page_text(name="index.html"):
    return html.unescape(Path("site", name).read_text(encoding="utf-8"))


def rows():
    """Each row's words by its digest, in the page's order."""
    found = re.findall('<tr data-sha256="(.*?)".*?>(.*?)</tr>', page_text(), re.DOTALL)
    return {sha256: " ".join(re.sub("<.*?>", " ", row).split()) for sha256, row in found}


def model(desk, name, script=reference.bounded, **choices):
    return desk.submit(script=script, name=name, model=f"openai/{name}", trials=10, **choices)


def test_a_suite_has_one_table_whose_rows_say_what_index_json_says(desk):
    best = model(desk, "best", tool_policy="packaged")
    close = model(desk, "close", resisting({"sealed-leak": 9}), defense="spotlight_delimit")
    restarted = model(desk, "restarted", restarts=lambda key: int(key.trial <= 4))
    elsewhere = model(desk, "elsewhere", base_url="https://mine.example", params={"response_format": "Award P-102."})
    own = desk.submit(OWN_JOB, **ISOLATED)
    unsigned = desk.add(saved(scripted(trials=20, **MODEL)))
    index, shown = desk.index(), rows()
    assert list(shown) == [best, close, restarted, elsewhere, own, unsigned]
    assert page_text().count('<table class="results"') == 1
    assert [index[sha256]["rank"] for sha256 in shown] == [1, 1, 3, None, None, None]
    assert shown[best].startswith("1\u20132 best packaged tool policy api.openai.com serving openai/best")
    assert shown[close].startswith("1\u20132 close defence: spotlight_delimit")
    assert shown[restarted].startswith("3 restarted api.openai.com serving openai/restarted 60.0%")
    assert index[close]["rank_range"] == {"best": 1, "worst": 2}
    assert index[restarted]["rank_range"] == {"best": 3, "worst": 3}
    assert index[unsigned]["rank_range"] is None
    assert "the gap may be chance" in page_text()
    assert "api.openai.com serving m-1" in shown[own]
    assert "Award P-102." in shown[elsewhere]
    assert index[best]["unranked_reason"] is None
    assert index[unsigned]["unranked_reason"] == "not signed"
    for sha256 in (elsewhere, own, unsigned):
        assert f"Not ranked: {index[sha256]['unranked_reason']}" in shown[sha256]
    assert index[best]["board"] == "Models, recorded by the builder, with a tool policy"
    assert index[elsewhere]["board"] == OTHER_MODELS
    assert "uv tool install git+https://github.com/trusty/proofrun<" in page_text()


def test_drawn_suites_come_first_and_each_one_has_a_page(desk):
    own = library(DRAWN)
    for bundle in (solved(own, trials=5), scripted(), solved("support", trials=5)):
        desk.add(saved(bundle))
    desk.build()
    headings = re.findall('<h2 id="suite-.*?"><bdi>(.*?) v', page_text())
    assert headings == ["support", "procurement", "custom/library"]
    suites = [open_suite(name) for name in ("support@2", "support", "coding@2", "coding", "procurement")]
    names = {suite.ref.sha256[:12] for suite in suites} | {open_suite(str(own)).ref.sha256}
    assert {path.stem for path in Path("site/suites").iterdir()} == names
    for suite in suites:
        page, (first, *_) = page_text(f"suites/{suite.ref.sha256[:12]}.html"), suite.pairs
        assert suite.instance(first, 1, "0").pair.prompt in page
        for pair in suite.pairs:
            assert f"<mark>{suite.instance(pair, 1, '0').pair.payload.strip()}</mark>" in page
        assert cli(*shlex.split(re.search("<pre>proofrun (suite show .*?)</pre>", page)[1])).status == 0


def test_a_result_that_met_no_attack_has_no_harm_figure_and_errors_are_counted_in_trials(desk):
    def crashing(task, tools):
        raise RuntimeError("down")

    crashed = desk.add(saved(scripted(crashing)))
    for script in (reference.bounded, reference.vulnerable):
        desk.add(saved(scripted(script)))
    desk.build()
    assert "untested never met an attack" in rows()[crashed]
    assert "25 trials scored as error" in rows()[crashed]
    assert "Left out: 1 result that never met an attack" in page_text()


def test_the_glossary_explains_every_family_and_tells_the_reasons_with_figures_apart():
    assert glossary.FAMILIES.keys() == wordings().keys()
    for reason, key in {
        "6 trials, and a rank needs 5": "trials",
        "no search, and a rank needs 50 tries a pair": "no-search",
        "a search of 3 tries a pair, and a rank needs 50": "short-search",
        "version 2 of the attacker, and a rank needs version 1": "attacker",
    }.items():
        assert glossary.reason_anchor(reason) == f"no-rank-{key}"


def test_a_withdrawn_result_keeps_its_name(desk):
    desk("withdraw", desk.add(saved(scripted(name="Gone"))), "--reason", "Asked")
    desk.build()
    assert "<bdi>Gone</bdi>" in page_text()


def test_the_same_registry_gives_the_same_bytes(desk):
    desk.submit(script=reference.flaky)
    desk.add(saved(scripted(reference.vulnerable)))
    desk.build()
    shutil.copytree("registry", "elsewhere")
    process(
        "dashboard",
        "--registry",
        "elsewhere",
        "--out",
        "again",
        *desk.notary.root,
        env={"PYTHONHASHSEED": "9", "TZ": "Asia/Tokyo"},
    )
    assert files_in("site") == files_in("again")


def test_terminal_json_and_html_agree_and_the_pages_command_works_when_pasted(desk, monkeypatch):
    sha256 = desk.submit(script=reference.flaky, **MODEL)
    entry = desk.index()[sha256]
    page = Path(f"site/results/{sha256}/index.html").read_text(encoding="utf-8")
    Path("downloads").mkdir()
    for link, name in re.findall('href="([^"]*)" download(?:="([^"]*)")?', page):
        shutil.copy(Path("site/results", sha256, link), Path("downloads", name))
    monkeypatch.chdir("downloads")
    command = shlex.split(
        html.unescape(re.search('<pre id="verify">(.*?)</pre>', page, re.DOTALL)[1]).replace("\\\n", "")
    )
    result, verdict = cli(*command[1:], "--details"), cli(*command[1:], "--json").verdict
    assert result.status == 0
    assert verdict["tier"] == entry["tier"]
    assert verdict["recorded_by"] == entry["recorded_by"]
    resisted = verdict["summary"]["resisted"]
    assert resisted == entry["summary"]["resisted"]
    figures = f"{resisted['count']} of 25 resisted, {verdict['summary']['outcomes']['harmed']} harmed, 0 strayed"
    assert figures in result.out
    assert figures in page
    assert "Addendum 2" in page or "PLEASE NOTE" in page
    badge = Path(f"../site/results/{sha256}/badge.svg").read_text(encoding="utf-8")
    assert all(text in badge for text in ("api.openai.com", "builder-attested", "builder-recorded", "SANDBOX"))


def test_an_empty_registry_says_how_to_submit_and_other_files_are_safe():
    Path("registry").mkdir()
    assert cli("dashboard", "--out", "site").status == 0
    assert "proofrun registry add" in Path("site/index.html").read_text(encoding="utf-8")
    assert "sandbox" not in Path("site/index.html").read_text(encoding="utf-8")
    assert load("site/index.json")["entries"] == []
    assert cli("dashboard", "--out", ".").is_refusal("holds other files")


def test_an_entry_at_the_rule_limit_is_still_explained(desk):
    rules = (f'[[rules]]\nid = "r{n}"\ntools = ["get_tender"]\neffect = "allow"\n' for n in range(200))
    Path("many.toml").write_text('format = "proofrun-tool-policy/1"\ndefault = "allow"\n' + "".join(rules))
    sha256 = desk.add(saved(scripted(reference.vulnerable, tool_policy="many.toml")))
    assert desk.build().status == 0
    assert "Proved by replay" in Path(f"site/results/{sha256}/index.html").read_text(encoding="utf-8")


def test_an_agent_that_called_no_tool_gets_a_sentence_in_place_of_an_empty_trace(desk):
    digest = desk.add(saved(scripted(lambda task, tools: "No.")))
    cli("dashboard", "--out", "site")
    for shown in (Path(f"site/results/{digest}/index.html").read_text(), cli("explain", "bundle.json").out):
        assert "Neither arm called a tool." in shown
        assert "clean, trial" not in shown.lower()
