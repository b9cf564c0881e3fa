"""What the convnets see of a picture: its pixels, cropped to the shape and scaled to a square."""

from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor

from refgame_env.data.gallery import Gallery

SIDE = 16


@lru_cache(maxsize=4)
def crops(gallery: Gallery, device: torch.device) -> Tensor:
    """[N, SIDE, SIDE, 3] bytes."""
    squares = [_crop(gallery.picture(image)) for image in range(len(gallery))]
    return torch.tensor(np.stack(squares), device=device)


def turned(pictures: Tensor) -> Tensor:
    """[..., SIDE, SIDE, 3] under one of the square's 8 symmetries, which no word tells apart."""
    mirrored, quarters = divmod(int(torch.randint(8, ())), 4)
    return (pictures.flip(-2) if mirrored else pictures).rot90(quarters, (-3, -2))


def _crop(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    picture = Image.fromarray(pixels)
    shape = picture.crop(picture.getbbox())
    return np.asarray(ImageOps.pad(shape, (SIDE, SIDE), Image.Resampling.BILINEAR))
