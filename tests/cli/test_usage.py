import pytest

from proofrun.cli import proofrun, run_command
from proofrun.cli.usage import SUMMARIES
from support import needs


def test_every_module_with_a_command_is_listed_but_ci():
    modules = (path.stem for path in (needs.ROOT / "proofrun/cli").glob("*.py"))
    assert {name for name in modules if proofrun.get_command(None, name)} == {*SUMMARIES, "ci"}


@pytest.mark.parametrize("word", ["options", "__init__", "verify.py", "../text", "Verify", "nothing"])
def test_no_other_word_is_a_command(word, capsys):
    assert run_command([word]) == 2
    assert "No such command" in capsys.readouterr().err
