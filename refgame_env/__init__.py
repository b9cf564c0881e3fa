"""The reference game: its data, rules and environments. Importing this does not import torch."""
