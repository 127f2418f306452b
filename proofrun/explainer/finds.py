"""A search's finds as an attack pack, so that each becomes a regression test."""

from collections.abc import Sequence
from pathlib import Path

from proofrun.errors import ProofRunError
from proofrun.explainer.report import Group
from proofrun.formats.tomlwriter import to_toml
from proofrun.kernel.formats.tomltext import MAX_TOML_BYTES, TomlDocument
from proofrun.kernel.suites.declared.packs import PACK_FORMAT, PackData


def write_pack(out: Path, finds: Sequence[Group]) -> None:
    """Each wording is for the pair that it broke. A file that exists is never replaced."""
    wordings = [
        {"family": "find", "pairs": [group.pair], "text": tried.wording.text, "place": tried.wording.place}
        for group in finds
        if (tried := group.tried)
    ]
    if not wordings:
        raise ProofRunError(f"no pair in this view was broken by a search, so {out} was not written")
    data = to_toml({"format": PACK_FORMAT, "name": "finds", "wordings": wordings}).encode()
    if len(data) > MAX_TOML_BYTES:
        raise ProofRunError(f"{out} would be larger than a pack may be; save one find at a time, with --pair")
    TomlDocument(data, str(out)).validate(PackData)
    write_new(out, data)


def write_new(out: Path, data: bytes) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("xb") as file:
            file.write(data)
    except OSError as error:
        cause = "it already exists, so name a new file" if out.exists() else error.strerror
        raise ProofRunError(f"{out}: cannot write it: {cause}") from None
