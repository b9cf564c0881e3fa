"""The built-in listeners. `refgame_agents.loading.catalog` names them."""
