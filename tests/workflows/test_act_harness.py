import pytest

from support.act import Harness

pytestmark = [pytest.mark.act, pytest.mark.slow]

WORKFLOW = """
on: push
jobs:
  fail:
    runs-on: ubuntu-24.04
    steps:
      - name: Name the output
        run: if [ -t 1 ]; then echo "a terminal"; else echo "a pipe"; fi; exit 1
"""


def test_a_failing_step_is_read_through_a_pipe_as_on_github(tmp_path):
    harness = Harness(tmp_path / "harness")
    harness.repository({"README": "No code runs."})
    run = harness.run(WORKFLOW)
    assert run.status == 1
    assert "| a pipe" in run.log
