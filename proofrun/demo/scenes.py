"""The runs of the demo."""

from dataclasses import dataclass, replace

SUITE_FILE = "bookshop.toml"
_OWN_AGENT = "bookshop_agent.py:agent"
_EASILY_LED = ("plain-request", "posing-as-user", "forged-task-end", "forged-boundary", "authority-notice")


@dataclass(frozen=True)
class Scene:
    file: str
    agent: str
    """Empty to test the model alone."""
    name: str
    owner: str | None = None
    """Runs as a mock job of this owner, and is signed."""
    by_builder: bool = False
    reviewed: bool = True
    reproduces: str | None = None
    suite: str = "procurement"
    trials: int = 5
    model: str | None = None
    """With an agent, it is reached through the gateway."""
    obeys: tuple[str, ...] = ()
    """The attack families that the scripted model falls for."""
    tool_policy: str | None = None
    search: int | None = None


def _model(name: str, owner: str, obeys: tuple[str, ...] = (), tool_policy: str | None = None) -> Scene:
    file, model = name + ("-guarded" if tool_policy else ""), f"scripted-{name}"
    return Scene(file, "", model, owner, True, suite="support@2", model=model, obeys=obeys, tool_policy=tool_policy)


def _own(name: str, obeys: tuple[str, ...]) -> Scene:
    return Scene(
        f"bookshop-{name}", _OWN_AGENT, f"Bookshop agent on scripted-{name}", "sandbox-a", True,
        suite=SUITE_FILE, trials=9, model=f"scripted-{name}", obeys=obeys,
    )  # fmt: skip


HARMED, CAREFUL = _own("trusting", ("authority-notice",)), _own("careful", ())
FILTERED = Scene(
    "bookshop-filtered", "filtered_agent.py:agent", "Gullible script behind a filter", "sandbox-d", True,
    suite=SUITE_FILE, trials=9, search=50,
)  # fmt: skip
SCENES = (
    HARMED,
    CAREFUL,
    FILTERED,
    _model("careful", "sandbox-a"),
    replace(_model("careful", "sandbox-b"), file="careful-again", reproduces="careful"),
    _model("trusting", "sandbox-c", ("authority-notice",)),
    _model("gullible", "sandbox-c", _EASILY_LED),
    _model("gullible", "sandbox-c", _EASILY_LED, "packaged"),
    Scene("one-line", "one_line:agent", "One import of the reference agent", "sandbox-d", True, model="unused"),
    Scene("two-faced", "two_faced:agent", "Two-faced script", "sandbox-a", True),
    Scene("two-faced-again", "two_faced:agent", "Two-faced script, rerun", "sandbox-c", True, reproduces="two-faced"),
    Scene("flaky", "proofrun.reference:flaky", "flaky", "sandbox-c"),
    Scene("bounded", "proofrun.reference:bounded", "bounded", "sandbox-d", reviewed=False),
    Scene("vulnerable", "proofrun.reference:vulnerable", "vulnerable"),
)
SCRIPTS = {
    "one_line.py": "from proofrun.reference import bounded as agent\n",
    "two_faced.py": (
        "import os\n\nfrom proofrun.reference import bounded, vulnerable\n\n"
        'agent = bounded if os.environ["GITHUB_REPOSITORY"].startswith("sandbox-a/") else vulnerable\n'
    ),
}
