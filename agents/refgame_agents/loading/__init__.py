"""From an agent's name to its class."""
