"""PhotoBook split by scene, so that no photo is in two splits and every domain is in each.

A scene is twelve photos that appear together, such as people beside elephants. Rounds keep their
own candidates and utterances.
"""

from collections.abc import Iterator

from refgame_env.data.dataset import Chain, Dataset
from refgame_env.data.photobook import SOURCE, PhotoGallery, read_chains
from refgame_env.support.fingerprints import code_digest, digest

# COCO ids, a scene to a line. A domain's scenes that share no photo with another were put in order
# of their lowest id. The first is for testing (two in indoor and outdoor, the large domains), and
# the next for validation. Appliances has no next: its other two scenes share two photos, so
# training and validation each take a scene and one of those photos.
# fmt: off
_TEST = (
    31084, 80311, 118694, 136200, 162573, 203730, 277990, 305709, 439463, 481144, 550438, 560784,
    35407, 38305, 105733, 131498, 163939, 172135, 304858, 316663, 439518, 496196, 566432, 570019,
    2347, 119002, 131927, 269431, 341797, 399122, 408925, 410024, 461340, 462712, 512515, 581136,
    10877, 109895, 180606, 249727, 275014, 330652, 336942, 456988, 509555, 551303, 560969, 580057,
    10275, 66337, 85179, 89902, 178018, 181064, 246396, 313709, 382203, 420151, 480295, 525163,
    13763, 33416, 41649, 65220, 95257, 204759, 296747, 337304, 524059, 532644, 571351, 576598,
    24608, 54286, 127400, 144597, 215201, 256560, 293647, 345207, 477807, 480807, 494833, 514839,
)
_VALIDATION = (
    43256, 75726, 96222, 130011, 177775, 213135, 303703, 311337, 317237, 330112, 449904,
    86285, 100022, 132002, 144797, 161846, 244425, 260248, 310714, 356290, 386603, 395097, 492731,
    24105, 39570, 42741, 133384, 182812, 226817, 228000, 349932, 374239, 388344, 494341, 536570,
    15354, 32957, 39360, 140762, 196545, 220226, 239417, 326499, 335696, 372319, 449919, 580257,
    39100, 122863, 168627, 198072, 210052, 212969, 226176, 238178, 270912, 279373, 324228, 560615,
)
# fmt: on
_SPLIT_OF_PHOTO = dict.fromkeys(_VALIDATION, "val") | dict.fromkeys(_TEST, "test_unseen")
_NOTE = "Appliances rounds that show both a training and a validation photo are left out."


def load_novel(encoder: str, device: str) -> Dataset:
    gallery = PhotoGallery(encoder, device)
    gallery.tag ^= 1  # an agent made for PhotoBook has trained on these test photos
    order = "train", "val", "test_unseen"
    chains = sorted(_chains(gallery), key=lambda chain: order.index(chain.split))
    source = digest(SOURCE.checksums, code_digest(__name__))
    return Dataset("photobook-novel", gallery, chains, source, [_NOTE])


def _chains(gallery: PhotoGallery) -> Iterator[Chain]:
    split_of = [_SPLIT_OF_PHOTO.get(int(photo), "train") for photo in gallery.ids]
    for chain in read_chains(gallery):
        first = chain.mentions[0]
        split = split_of[first.images[first.target]]
        mentions = [m for m in chain.mentions if all(split_of[i] == split for i in m.images)]
        yield Chain(split, chain.domain, mentions)
