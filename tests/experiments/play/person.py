"""Making moves on a play page, which takes them a moment after each change of screen."""

import pytest

both_widths = pytest.mark.parametrize("screen", ["laptop", "phone"])

_READY = """() => new Promise((done, fail) => {
    const main = document.querySelector("main"), deadline = Date.now() + 60_000;
    setInterval(() => (!main.ariaDisabled ? done() : Date.now() > deadline && fail("stuck")), 10);
})"""


def ready(page):
    page.evaluate(_READY)
    return page


def press(page, *keys):
    for key in keys:
        ready(page).keyboard.press(key)
