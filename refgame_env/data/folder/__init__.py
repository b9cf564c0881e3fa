"""A dataset from a folder of pictures and captions."""
