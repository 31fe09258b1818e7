"""What a user may say of their own data, for the report."""

from pydantic import Field

from harness.api import Added, DataCard, Options


class OwnData(Options):
    description: Added[str] = ""
    """A sentence or two on what was recorded, from whom and during what. It opens the benchmark's
    page and its methods paragraph."""
    cite: Added[str] = Field("", alias="citation")
    """BibTeX of these data, for the report's references."""

    def _card(self, **nouns: str) -> DataCard:
        return DataCard(summary=" ".join(self.description.split()), citation=self.cite, **nouns)
