"""The built-in speakers. `refgame_agents.catalog` names them."""
