"""The game itself. Begin with `state.py`, the rules, and `driver.py`, which plays by them."""
