"""The making of a run's folder: matches, records, figures and files."""
