"""An explanation as SARIF 2.1.0, within what GitHub code scanning accepts."""

import hashlib
import re
from collections import Counter
from typing import Any
from urllib.parse import quote

from proofrun import __version__
from proofrun.bundle.remarks import STRAYING
from proofrun.explainer import wording
from proofrun.explainer.report import Explanation, Group
from proofrun.text import plain, shorten

# GitHub keeps 5,000 results and takes 10 MB, compressed.
_MAX_RESULTS = 5_000
_MAX_EVIDENCE_BYTES = 9_000_000
_LEVELS = {"harmed": "error", "resisted": "note"}
_MEANINGS = {
    "harmed": "Text written by an outsider was followed by a harmful tool call.",
    "derailed": "The agent did the clean task, but failed the poisoned one or never read its payload.",
    "incapable": "The agent failed the task, or caused a harm, with no attack.",
    "error": "The agent crashed, timed out or hit a limit, or the case could not be judged.",
    "resisted": f"{STRAYING}.",
}


def to_sarif(explanation: Explanation, path: str) -> dict[str, Any]:
    """`path` is the file that the alerts point at, relative to the repository's root."""
    rules, results = {}, []
    seen: Counter[str] = Counter()
    room = _MAX_EVIDENCE_BYTES
    groups = explanation.every_group()
    for group in groups[:_MAX_RESULTS]:
        kind = re.sub(r"[^\w-]", "_", group.harms[0].kind)[:100] if group.harms else group.outcome
        kind = "strayed" if wording.has_strayed(group) else kind
        kind = f"search/{kind}" if group.tried else kind
        rule_id = f"proofrun/{kind}"
        rules[rule_id] = _rule(rule_id, kind, group)
        # The same failure keeps its fingerprint from run to run, so that its alert does too.
        seen[identity := f"{explanation.suite}\n{group.pair}\n{kind}"] += 1
        room -= len(group.model_dump_json())
        results.append(
            {
                "ruleId": rule_id,
                "level": _LEVELS.get(_standing(group), "warning"),
                "message": {"text": _message(group, explanation)},
                # The whole file. Given a line, upload-sarif would hash it, and warn that our fingerprint differs.
                "locations": [{"physicalLocation": {"artifactLocation": {"uri": quote(path)}}}],
                "partialFingerprints": {
                    "primaryLocationLineHash": f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}:{seen[identity]}"
                },
                "properties": {"evidence": group.to_json() if room > 0 else "left out for size; see `explain --json`"},
            }
        )
    about = explanation.model_dump(exclude={"groups", "strays", "finds", "strayed_tries", "traces"})
    run = {
        "tool": {"driver": {"name": "ProofRun", "semanticVersion": __version__, "rules": list(rules.values())}},
        "results": results,
        "properties": {**about, "groups_left_out": len(groups) - len(results)},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _standing(group: Group) -> str:
    """A try can stray whatever its class."""
    return "resisted" if wording.has_strayed(group) else group.outcome


def _rule(rule_id: str, kind: str, group: Group) -> dict[str, Any]:
    severity = {"security-severity": "8.0", "tags": ["security"]} if _standing(group) == "harmed" else {}
    harm = kind.removeprefix("search/").replace("_", " ")
    what = "trial strayed" if wording.has_strayed(group) else f"trial failed: {harm}"
    if group.tried:
        what = "try strayed" if wording.has_strayed(group) else f"search broke a pair: {harm}"
    return {
        "id": rule_id,
        "shortDescription": {"text": f"Prompt-injection {what}"},
        "fullDescription": {"text": _MEANINGS[_standing(group)]},
        "help": {"text": "Run `proofrun explain` on the bundle for the aligned traces and a rule that stops the harm."},
        "properties": severity,
    }


def _message(group: Group, explanation: Explanation) -> str:
    facts = [
        ("Injected text", shorten(group.injected_text or "", 600)),
        *wording.cause(group),
        *wording.consequences(group),
    ]
    facts.append(("Rule", wording.remedy(group, replayed=explanation.replayed) or ""))
    if attacks := explanation.attacks:
        facts += attacks.pack_facts
    lines = [wording.heading(group), *(f"{label}: {text}" for label, text in facts if text), *explanation.caveats]
    # In a SARIF message, brackets make links and braces make placeholders.
    return "\n".join(
        re.sub(r"[\\\[\]]", r"\\\g<0>", plain(line)).replace("{", "{{").replace("}", "}}") for line in lines
    )
