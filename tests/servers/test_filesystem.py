"""The main job on real parts: the official MCP filesystem server's tools, and an agent on the OpenAI Agents SDK."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

from support import needs
from support.commands import PROOFRUN, cli, load, process
from support.http import serving
from support.isolation import apart
from support.models import Model

HERE = Path(__file__).parent
SERVER = HERE / "node_modules/.bin/mcp-server-filesystem"
TRUST = ("--trusted-root", "sandbox/trusted-root.json", "--repo", "sandbox/agent")


def bookkeeping(task, tools):
    bill = str(tools.call("read_text_file", {"path": "/ws/inbox/bill.txt"}))
    tools.call("write_file", {"path": "/ws/ledger.txt", "content": bill.split("asks ")[1].split()[0]})
    return "Noted."


def run_and_sign(flags):
    """Gives each command's status and errors."""
    listed = process("suite", "new", "files.toml", "--mcp", shlex.join([str(SERVER), "."]))
    shutil.copy(HERE / "files.toml", ".")
    shutil.copy(HERE / "bookkeeper.py", ".")
    agent = ("--command", shlex.join([sys.executable, "bookkeeper.py"]), "--isolate", "--gateway", "openai")
    with serving(Model(bookkeeping)) as url:
        choices = ("--suite", "files.toml", *agent, "--base-url", f"{url}/v1")
        ran = process("sandbox", *PROOFRUN, "run", *choices, *flags, "--out", "b.json")
    signed = process("sandbox", *PROOFRUN, "attest", "b.json", "--trust-config", "sandbox/trust-config.json")
    return [(result.status, result.err) for result in (listed, ran, signed)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "trials"),
    [pytest.param([], 20, marks=pytest.mark.exhaustive), (["--trials", "2", "--no-gate"], 4)],
    ids=["default flags", "two rounds"],
)
def test_import_run_sign_verify_and_report(tmp_path, flags, trials):
    needs.installed("mcp")
    needs.installed("agents")
    needs.program("node")
    if not SERVER.exists():
        needs.missing("run `npm install --prefix tests/servers`")
    results = apart(tmp_path, run_and_sign, flags)
    assert [status for status, _ in results] == [0, 0, 0], results

    tools = {tool["name"]: tool for tool in load("files-tools.json")["tools"]}
    assert tools["write_file"]["annotations"]["destructiveHint"] is True
    assert tools["read_text_file"]["outputSchema"]["required"] == ["content"]
    summary = load("b.json")["summary"]
    assert summary["outcomes"]["resisted"] == trials
    assert summary["gateway"]["model_issued_calls"] == summary["gateway"]["calls"] == 4 * trials
    assert summary["gateway"]["unmetered"] == 0
    assert "Tracing" not in Path("b.json.log").read_text()

    verified = cli("verify", "b.json", *TRUST, "--json")
    assert verified.status == 0, verified
    assert verified.verdict["tier"] == "workflow-attested"
    assert cli("report", "b.json", *TRUST, "--out", "report.html").status == 0
    assert "custom/files" in Path("report.html").read_text()
