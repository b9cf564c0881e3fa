"""Networks, and the language model that speakers speak with."""
