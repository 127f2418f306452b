"""The whole registry as it stands now."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from proofrun.errors import ProofRunError, own_faults_named
from proofrun.parallel import map_on_cores
from proofrun_registry.entries import Entry, Problem, load_entry
from proofrun_registry.records import Review
from proofrun_registry.reproduction import link, mismatch
from proofrun_registry.store import Registry
from proofrun_registry.subjects import subjects_of


@dataclass
class Survey:
    listed: dict[str, Entry] = field(default_factory=dict)
    withdrawn: dict[str, Review] = field(default_factory=dict)
    withdrawn_entries: dict[str, Entry] = field(default_factory=dict)
    """Those of the withdrawn whose content still holds, so that they can be named."""
    copies: dict[str, list[Entry]] = field(default_factory=dict)
    """Every sound entry by its content digest, whether listed, superseded or withdrawn."""
    problems: list[Problem] = field(default_factory=list)
    found: dict[str, "_Found"] = field(default_factory=dict, repr=False, compare=False)
    """What each entry's own files gave."""

    def duplicate_of(self, sha256: str, content_sha256: str | None, is_signed: bool) -> str | None:
        """The entry that a newcomer merely repeats. Signed bytes supersede an unsigned copy."""
        for other in self.copies.get(content_sha256 or "", ()):
            if other.sha256 != sha256 and (other.verifies_as_signed or other.sha256 in self.withdrawn or not is_signed):
                return other.sha256
        return None

    def leave_out(self, sha256: str) -> None:
        for link_to_other in self.listed.pop(sha256).links:
            other = self.listed[link_to_other.other]
            other.links[:] = [kept for kept in other.links if kept.other != sha256]
        _share_disputes(self)


def survey(registry: Registry) -> Survey:
    names = registry.names()
    return _standing(registry, dict(zip(names, map_on_cores(partial(_read, registry), names), strict=True)))


def survey_after_change(registry: Registry, before: Survey, changed: str) -> Survey:
    """Verifies again only the entry whose files have just been changed."""
    unlinked = {
        name: found._replace(entry=found.entry and replace(found.entry, links=[], lapsed_links=[]))
        for name, found in before.found.items()
    }
    return _standing(registry, unlinked | {changed: _read(registry, changed)})


def _standing(registry: Registry, by_name: dict[str, "_Found"]) -> Survey:
    result = Survey(found=by_name)
    for name, found in by_name.items():
        _admit(name, found, result)
    for copies in result.copies.values():
        _drop_duplicates([entry for entry in copies if entry.sha256 in result.listed], result)
    for entry in result.listed.values():
        _link_reproductions(entry, result)
    _share_disputes(result)
    _note_lapsed_links(result)
    known = {registry.review_path(name) for name in by_name}
    for path in sorted(set(registry.reviews.glob("[!.]*")) - known):
        result.problems.append(Problem(path.stem, f"{path}: there is no entry for this review"))
    return result


class _Found(NamedTuple):
    withdrawal: Review | None
    entry: Entry | None
    problems: list[Problem]


def _read(registry: Registry, name: str) -> _Found:
    withdrawal = None
    try:
        with own_faults_named(str(registry.entries / name)):
            registry.require_no_link(registry.review_path(name))
            # A review that cannot be read may be a withdrawal, so its entry is left out.
            if (review := registry.review(name)) and review.withdrawn:
                withdrawal = review
            return _Found(withdrawal, *load_entry(registry, name))
    except ProofRunError as error:
        return _Found(withdrawal, None, [Problem(name, str(error), error.exit_status, leaves_out=True)])


def _admit(name: str, found: _Found, result: Survey) -> None:
    if found.entry:
        result.copies.setdefault(found.entry.verdict.content_sha256 or "", []).append(found.entry)
    if found.withdrawal:
        result.withdrawn[name] = found.withdrawal
        if found.entry:
            result.withdrawn_entries[name] = found.entry
        return
    if found.entry:
        result.listed[name] = found.entry
    result.problems += found.problems


def _drop_duplicates(copies: list[Entry], result: Survey) -> None:
    ranked = sorted(copies, key=lambda entry: (not entry.verifies_as_signed, entry.review is None))
    for copy in ranked[1:]:
        del result.listed[copy.sha256]
        if copy.verifies_as_signed or not ranked[0].verifies_as_signed:
            result.problems.append(
                Problem(copy.sha256, f"{copy.sha256}: a duplicate of {ranked[0].sha256}", leaves_out=True)
            )


def why_not_comparable(first: Entry, second: Entry) -> str | None:
    for entry in (first, second):
        if not entry.is_from_builder:
            return f"{entry.sha256[:12]} is {entry.tier}, and both must be reviewed as builder-attested"
    assert first.identity is not None
    assert second.identity is not None
    return mismatch((first.plan, first.identity), (second.plan, second.identity))


def _link_reproductions(entry: Entry, result: Survey) -> None:
    for target in entry.review.reproduces if entry.review else ():
        other = result.listed.get(target)
        # Withdrawing an entry, or its builder, ends its links, and is no fault in the other's review.
        if other is None or not (entry.is_from_builder and other.is_from_builder):
            continue
        if reason := why_not_comparable(entry, other):
            result.problems.append(Problem(entry.sha256, f"{entry.sha256}: cannot reproduce {target}: {reason}"))
        elif all(existing.other != target for existing in entry.links):
            notes = entry.review.why_unrelated(target) if entry.review else ""
            entry.links.append(link(entry.summary, other.summary, other.sha256, notes))
            other.links.append(link(other.summary, entry.summary, entry.sha256, notes))


def _share_disputes(result: Survey) -> None:
    """Or submitting the subject again would get round the dispute."""
    entries = result.listed.values()
    disputed = {subject: entry.sha256 for entry in entries if entry.has_disputed_link for subject in subjects_of(entry)}
    for entry in entries:
        others = (disputed[subject] for subject in subjects_of(entry) if subject in disputed)
        entry.disputed_through = None if entry.has_disputed_link else next(others, None)


def _note_lapsed_links(result: Survey) -> None:
    sound = result.listed | result.withdrawn_entries
    for entry in sound.values():
        for other in (sound[name] for name in (entry.review.reproduces if entry.review else ()) if name in sound):
            if not _were_comparable(entry, other):
                continue
            for one, partner in ((entry, other), (other, entry)):
                if all(known.other != partner.sha256 for known in (*one.links, *one.lapsed_links)):
                    one.lapsed_links.append(link(one.summary, partner.summary, partner.sha256, ""))


def _were_comparable(first: Entry, second: Entry) -> bool:
    ours, theirs = first.verdict.identity, second.verdict.identity
    were_from_builder = all(entry.review and entry.review.tier == "builder-attested" for entry in (first, second))
    return bool(were_from_builder and ours and theirs and not mismatch((first.plan, ours), (second.plan, theirs)))
