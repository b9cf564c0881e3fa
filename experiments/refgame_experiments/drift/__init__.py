"""Judges of language drift. They live here, where no speaker can import them."""
