"""The benchmark and the `refgame` command."""
