"""Self-contained HTML pages: the dossier, and the report of a batch."""
