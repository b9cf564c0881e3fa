"""The built-in listeners. `refgame_agents.catalog` names them."""
