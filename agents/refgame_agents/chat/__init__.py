"""Chat models, local or behind a server: what the `vlm` speaker and listener share."""
