"""The one Jinja environment, for the site and the report, and the folder that a site is written to."""

from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from proofrun import text
from proofrun.bundle import describe, details, remarks, searches
from proofrun.explainer import wording
from proofrun.kernel.bundle.summary import ESTIMAND
from proofrun.kernel.bundle.version2 import DRAWN_ESTIMAND
from proofrun.kernel.provenance.identity import GITHUB
from proofrun_dashboard import glossary, views
from proofrun_dashboard.standing import Standing
from proofrun_registry.ranking import model_made_most_calls
from proofrun_verifier import tiers

STATIC = Path(__file__).with_name("static")


def environment(*, is_sandbox: bool) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(
        percent=text.percent,
        dollars=text.dollars,
        at_least=views.at_least,
        at_most=views.at_most,
        counted=text.count,
        shortened=text.shorten,
    )
    templates.globals.update(
        tiers=tiers,
        glossary=glossary,
        describe=describe,
        details=details,
        remarks=remarks,
        searches=searches,
        standing_of=Standing.of,
        wording=wording,
        github=GITHUB,
        estimand=ESTIMAND,
        drawn_estimand=DRAWN_ESTIMAND,
        model_made_most_calls=model_made_most_calls,
        is_sandbox=is_sandbox,
    )
    return templates


def _as_text(value: Any) -> Any:
    """Autoescaping stops markup. This stops hidden characters, such as those that reverse a line."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return text.plain(value) if value.isprintable() else text.visible(value)


class Pages:
    def __init__(self, out: Path, *, is_sandbox: bool) -> None:
        self._out, self.is_sandbox, self._templates = out, is_sandbox, environment(is_sandbox=is_sandbox)

    def write(self, name: str, data: bytes) -> None:
        (self._out / name).parent.mkdir(parents=True, exist_ok=True)
        (self._out / name).write_bytes(data)

    def render(self, template: str, name: str, **context: Any) -> None:
        self.write(
            name, self._templates.get_template(template).render(root="../" * name.count("/"), **context).encode()
        )
