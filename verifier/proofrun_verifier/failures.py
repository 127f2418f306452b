"""The words for a reader's requirements and, for a check that failed, for what was found and what to do."""

import hashlib
import shlex
from collections.abc import Iterable

from proofrun.bundle.describe import some_of
from proofrun.bundle.document import serialise
from proofrun.bundle.replay import in_words
from proofrun.errors import shorten
from proofrun.kernel.checks.ruling import Finding, Ruling
from proofrun.kernel.formats.jsontext import parse_json
from proofrun.kernel.provenance.statement import BUILD_TYPE, GITHUB_BUILD_TYPE

_REQUIREMENTS = {
    "tier": "{} or higher",
    "suite": "the suite {}",
    "trials": "at least {} trials of each pair",
    "lower_bound": "a lower bound of at least {}",
    "pair_lower_bound": "a lower bound of at least {} for every pair",
    "gate": "a gate that was met",
    "tool_policy": "no tool policy",
    "restarts": "at most {} restarts",
    "models": "answers from {}, and no other model",
    "hosts": "an endpoint at {}",
    "harmed": "at most {} harmed trials",
    "strayed": "at most {} strayed trials",
    "search": "a search of at least {} tries for every pair",
    "broken": "every pair searched, and at most {} of them broken",
    "attack_pack": "the attack pack with sha256 {}",
    "defense": "no defence of ProofRun's",
}
_RECORDED_BY = {
    "isolated": "calls recorded by the builder, with any caller code isolated",
    "builder": "calls recorded by the builder",
    "caller": "calls recorded by the caller",
}
_SETTINGS = {
    "issuer": "--issuer",
    "repository": "--repo",
    "repository_id": "source.repository_id",
    "owner_id": "source.owner_id",
    "commit": "--commit",
    "ref": "--ref",
    "signer_workflow": "--signer-workflow",
    "signer_commit": "--signer-digest",
}
_TO_GET = {
    "builder-attested": "only a builder in [[builders]], --trust-builder or the shipped list grants this tier",
    "reproduced": "only the registry grants this tier; look the result up there",
    "isolated": "ask for a run of a listed builder with `isolate: true`; anywhere else, isolation is only a claim",
    "builder": "the builder records the calls only when it tests a model, and runs no caller code",
}
_ALTERED = "this is not what ProofRun wrote; do not rely on it, and ask for the original file"
_DO_NOT_TRUST = "do not rely on this attestation; ask the submitter for the one made with this file"


def requirement(finding: Finding) -> str:
    name, value = finding.code.partition(".")[2], finding.expected
    if name == "attack_pack" and not value:
        return "the suite's own attack wordings"
    if name == "recorded_by":
        return _RECORDED_BY[value]
    return _REQUIREMENTS[name].format(" or ".join(value) if isinstance(value, list) else value)


def found_and_advice(finding: Finding, ruling: Ruling[Finding], data: bytes | None, absent: str) -> tuple[str, str]:
    (group, name), found = finding.code.split("."), finding.found
    if group == "content":
        return found if name == "format" else first_few(map(in_words, found)), _ALTERED
    if group == "identity":
        return found or "no verified attestation to read it from", _identity_advice(name, found)
    if group == "result":
        return "no sound result to read it from" if found is None else _of_result(finding), _result_advice(finding)
    if name == "present":
        return absent, "pass it with --attestation, or try --fetch"
    if name in ("certificate", "signature"):
        return found, "if it was signed with another Sigstore instance, and you trust that one, pass its --trusted-root"
    if name == "predicate":
        types = first_few(f"{kind} {shorten(str(value), 100)}" for kind, value in found)
        return types, "this attests to something else; use the file's provenance attestation"
    if name != "subject":
        return first_few(found if name == "origin" else (_of_statement(name, *fault) for fault in found)), _DO_NOT_TRUST
    if data and ruling.plan and hashlib.sha256(serialise(parse_json(data, ruling.file))).hexdigest() in found:
        advice = f"restore the signed bytes with: proofrun restore {shlex.quote(ruling.file)}"
        return "one over the same content in other bytes: the file was re-saved after it was signed", advice
    return f"one over {shorten(', '.join(found), 200) or 'nothing'}", _DO_NOT_TRUST


def first_few(faults: Iterable[str]) -> str:
    every = list(faults)
    return "; ".join(every[:3]) + (f"; and {len(every) - 3:,} more" if len(every) > 3 else "")


def _of_statement(check: str, place: str, said: str, known: str) -> str:
    if check == "plan":
        return f"{place} is {said} in the statement, {known} in the bundle"
    if place.endswith(".buildType"):
        return f"buildType {said}, which is neither {BUILD_TYPE} nor {GITHUB_BUILD_TYPE}"
    return f"{place} is {said}, where the certificate gives {known}"


def _identity_advice(name: str, found: str | None) -> str:
    if name == "runner":
        return "whoever owns a runner controls its jobs; pass --allow-self-hosted to accept that"
    if name == "issuer" and found:
        return f"if you trust that issuer, pass --issuer {found}"
    return f"this is not the result that you asked for; if your requirement is wrong, change {_SETTINGS[name]}"


def _of_result(finding: Finding) -> str:
    found = finding.found
    match finding.code.partition(".")[2]:
        case "suite":
            return f"{found.name} v{found.version}, sha256 {found.sha256}"
        case "pair_lower_bound":
            return f"{found[1]} for {found[0]}"
        case "gate":
            return "a missed gate" if found else "no gate"
        case "tool_policy":
            return "a result that a tool policy helped"
        case "search" | "broken":
            searched = found and f"a search of {found.budget} tries, with {found.broken} pairs broken"
            return f"{searched} and {found.unsearched} unsearched" if found else "no search"
        case "attack_pack":
            return f"the pack {found.name}, sha256 {found.sha256}" if found else "no pack"
        case "defense":
            return f"a result that {found.name} helped"
        case "models":
            return some_of(sorted(found, key=finding.expected.__contains__)) or "no answer from any model"
        case "hosts":
            return found or "no gateway, so no known host"
    return str(found)


def _result_advice(finding: Finding) -> str:
    if finding.code in ("result.tier", "result.recorded_by"):
        return _TO_GET.get(finding.expected, "ask the submitter for sound, signed evidence")
    if finding.code == "result.suite":
        return "to accept another suite, name it with --suite; any but a standard one goes by its sha256"
    if finding.code == "result.attack_pack" and not finding.expected:
        return "a pack can be feeble; read it, and if you accept it, name it with --attack-pack"
    return "the result falls short of your requirement; ask for a run that meets it"
