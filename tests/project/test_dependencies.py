"""pyproject.toml declares every package that the source imports, and no other."""

import ast
import sys

from packaging.requirements import Requirement

from proofrun.kernel.formats.tomltext import TomlDocument
from support import needs

PYPROJECT = TomlDocument((needs.ROOT / "pyproject.toml").read_bytes(), "pyproject.toml").data
PACKAGES = [needs.ROOT / path for path in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
PROVIDED = {*sys.stdlib_module_names, *(package.name for package in PACKAGES)}
DISTRIBUTIONS = {"dotenv": "python-dotenv", "google": "protobuf", "jwt": "pyjwt", "yaml": "pyyaml"}
# The source that is loaded only when its extra is installed.
EXTRAS = {"mcp": "proofrun/agents/tool_*.py", "agentdojo": "proofrun/kernel/suites/dojo/**/*.py"}


def imported(paths):
    modules = set()
    for path in paths:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    names = {module.partition(".")[0] for module in modules} - PROVIDED
    return {DISTRIBUTIONS.get(name, name.replace("_", "-")) for name in names}


def declared(requirements):
    return {Requirement(requirement).name for requirement in requirements}


def test_the_plain_install_declares_what_it_imports():
    source = {path for package in PACKAGES for path in package.rglob("*.py")}
    optional = {path for pattern in EXTRAS.values() for path in needs.ROOT.glob(pattern)}
    assert imported(source - optional) == declared(PYPROJECT["project"]["dependencies"])


def test_each_extra_declares_what_it_adds():
    plain = declared(PYPROJECT["project"]["dependencies"])
    for extra, requirements in PYPROJECT["project"]["optional-dependencies"].items():
        assert imported(needs.ROOT.glob(EXTRAS[extra])) - plain == declared(requirements), extra
