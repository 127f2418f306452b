import pytest

from proofrun import reference
from proofrun.bundle.replay import require_sound
from proofrun.explainer.explain import Selection, explain_bundle
from proofrun.kernel.bundle.document import parse_bundle
from support.bundles import resisting, scripted
from support.declared import DRAWN, library, solved


@pytest.mark.parametrize(
    "make",
    [
        lambda: scripted(reference.flaky, trials=6),
        lambda: scripted(resisting(1), trials=2),
        lambda: scripted(reference.vulnerable, trials=1),
        lambda: solved(library(DRAWN), obeys=lambda key: key.trial == 3),
    ],
)
def test_asking_only_for_the_groups_changes_neither_them_nor_the_caveats(make):
    parsed = parse_bundle(make(), "bundle.json")
    whole = explain_bundle(parsed, require_sound(parsed), Selection(only_failing_pairs=True))
    brief = explain_bundle(parsed, require_sound(parsed), Selection(only_groups=True))
    assert whole.groups != []
    assert brief == whole.model_copy(update={"pairs": []})
