"""Evidence that a reviewer can read and contest: comparisons, dossiers and cases."""
