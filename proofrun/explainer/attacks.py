"""What an explanation and a comparison say of a run's pack and search."""

from proofrun.bundle import searches
from proofrun.bundle.describe import Facts
from proofrun.kernel.bundle.models import Bundle, SearchSummary
from proofrun.kernel.bundle.plan import Search
from proofrun.kernel.bundle.result import pairs_in_order
from proofrun.kernel.formats.model import Model


class NamedPack(Model):
    name: str
    sha256: str


class Attacks(Model):
    pack: NamedPack | None
    kept_own_attack: list[str]
    """The pairs that no wording of the pack fits."""
    attacker: Search | None
    search: SearchSummary | None

    @classmethod
    def of(cls, bundle: Bundle) -> "Attacks | None":
        """None for a run with neither a pack nor a search."""
        plan, pack = bundle.plan, bundle.plan.attack_pack
        if not (pack or plan.search):
            return None
        return cls(
            pack=NamedPack(name=pack.name, sha256=pack.sha256) if pack else None,
            kept_own_attack=searches.kept_own_attack(plan, pairs_in_order(bundle)),
            attacker=plan.search,
            search=bundle.summary.search,
        )

    @property
    def pack_facts(self) -> Facts:
        named = [("Attack pack", searches.pack_text(self.pack.name, self.pack.sha256))] if self.pack else []
        return named + searches.own_attack_facts(self.kept_own_attack)

    @property
    def facts(self) -> Facts:
        if not (self.attacker and self.search):
            return self.pack_facts
        return [*self.pack_facts, ("Attacker", searches.attacker_text(self.attacker)), *searches.findings(self.search)]
