"""The built-in speakers. `refgame_agents.loading.catalog` names them."""
