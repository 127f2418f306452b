"""Opening, checking, starting and pinning suites. No verdict depends on anything here."""
