"""The analyses of a finished run."""
