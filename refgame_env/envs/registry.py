"""The environments' entries in PettingZoo's and Gymnasium's registries."""

import gymnasium
import pettingzoo


def register_environments() -> None:
    for name in ("photobook", "shapes", "shapeworld"):
        module = f"refgame_env.{name}_v0"
        pettingzoo.register("parallel", f"refgame/{name}-v0", f"{module}:parallel_env")
        pettingzoo.register("aec", f"refgame/{name}-v0", f"{module}:env")
    for role in ("Speaker", "Listener"):
        gymnasium.register(
            f"refgame/{role}-v0",
            entry_point=f"refgame_env.envs.single_agent:{role}Env",
            vector_entry_point=f"refgame_env.envs.vector:{role}VectorEnv",
        )
