"""Cases: dossiers and the decisions on them, kept in a chain of hashes."""
