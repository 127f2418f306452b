import pytest

from proofrun.errors import ProofRunError
from proofrun.workflows.agent_env import mask_commands, parse_agent_env


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('KEY="value" # note', "value"),
        ("KEY='value' # it's a note", "value"),
        ("KEY=value # note", "value"),
        ('KEY="one # two"', "one # two"),
        ("KEY=one#two", "one#two"),
        ("KEY=${HOME}$PATH", "${HOME}$PATH"),
        ('KEY={"name": "it\'s"}', '{"name": "it\'s"}'),
        (r'KEY="pass\test\\now\"', "pass\\test\\\\now\\"),
        (r"""KEY='{"pem": "a\nb\"c"}'""", r'{"pem": "a\nb\"c"}'),
        (r'KEY="say \"hi\""', 'say "hi"'),
    ],
)
def test_a_value_is_read_and_masked_as_it_was_meant(line, value):
    variables = parse_agent_env(f"{line}\nEMPTY=\n")
    assert variables == {"KEY": value, "EMPTY": ""}
    assert mask_commands(variables) == [f"::add-mask::{value}"]


def test_a_value_of_several_lines_is_masked_line_by_line():
    variables = parse_agent_env('KEY="first\r\n\r\n  second\r\n1"')
    assert variables == {"KEY": "first\n\n  second\n1"}
    assert mask_commands(variables) == ["::add-mask::first", "::add-mask::second"]


@pytest.mark.parametrize(
    "line", ["hunter2", "hunter2-x==", "KEY hunter2", 'KEY="hunter2', 'KEY="x"hunter2', "=hunter2"]
)
def test_a_bad_line_is_named_by_its_number_and_never_shown(line):
    with pytest.raises(ProofRunError, match="line 4 is not NAME=value") as raised:
        parse_agent_env(f"A=1\r\n# note\n\n{line}\nB=2")
    assert "hunter2" not in str(raised.value)
