"""What a user may say of their own data, for the report."""

from harness.api import Added, Citable, DataCard


class OwnData(Citable):
    description: Added[str] = ""
    """A sentence or two on what was recorded, from whom and during what. It opens the benchmark's
    page and its methods paragraph."""

    def _card(self, **nouns: str) -> DataCard:
        return DataCard(summary=" ".join(self.description.split()), citation=self.cite, **nouns)
