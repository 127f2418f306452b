import json

from support.bundles import doctored, saved, scripted
from support.commands import cli
from support.readers import GOLDEN


def test_a_bundle_shows_its_own_suite_with_its_own_seed():
    bundle = GOLDEN / "version2/signed.json"
    plan, shown = json.loads(bundle.read_bytes())["plan"], cli("suite", "show", bundle).out
    data = plan["suite"]["data"]
    harms = [f"{harm['id']}: {harm['description']}" for harm in data["harms"]]
    for text in (plan["seed"], *harms, *(f"{tool}(" for tool in data["tools"]), "Task", "Attack", "Remarks from"):
        assert text in shown
    assert plan["seed"] not in cli("suite", "show", bundle, "--seed", "1").out


def test_a_forged_bundle_or_another_attack_is_refused():
    honest = scripted(trials=1)
    assert "payment_rerouted: " in cli("suite", "show", saved(honest)).out
    assert cli("suite", "show", "bundle.json", "--attack", "other").is_refusal("fixes its attacks")
    forged = doctored(honest, lambda d: d["summary"]["gate"].update(passed=True), redo_statistics=False)
    assert cli("suite", "show", saved(forged)).is_refusal("inconsistent", status=1)
