import pytest

from support import fuzz, needs

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_a_short_seeded_run_finds_no_crash(target):
    if target == "foreign report":
        needs.shared("foreign-reports")
    runs = 2000 if target in ("provider reply", "rule language") else 15 if target == "journal" else 80
    for seed in range(runs):
        fuzz.attempt(target, seed)
