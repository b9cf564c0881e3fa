"""The datasets, by name."""

from refgame_env.dataset import Dataset
from refgame_env.encoders import parse_encoder
from refgame_env.errors import require_one_of

DATASETS = ("photobook", "shapes")
DEFAULT_ENCODER = "timm/resnet50.a1_in1k"


def load_dataset(name: str, encoder: str = DEFAULT_ENCODER, device: str = "auto") -> Dataset:
    """Load a dataset. `encoder` runs on `device` when photos' features are first needed."""
    require_one_of("dataset", name, DATASETS)
    parse_encoder(encoder)
    if name == "shapes":
        from refgame_env.data.shapes import generate_shapes

        return generate_shapes()
    from refgame_env.data.photobook import load_photobook

    return load_photobook(encoder, device)
