"""Fixtures that drive real Chromium. A test file gets them with `pytest_plugins = ["browser"]`."""

import shutil
import threading

import pytest

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
_TOUCH = {"has_touch": True, "is_mobile": True}
SCREENS = {
    "laptop": {"viewport": {"width": 1280, "height": 720}},
    "phone": {"viewport": {"width": 390, "height": 750}, **_TOUCH},
    "sideways": {"viewport": {"width": 750, "height": 340}, **_TOUCH},
}


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs chromium on PATH")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=_OFFLINE)


@pytest.fixture
def visit(chromium):
    """Opens an address in a new tab. A script's error, a dialog or an outside request fails.

    Each of the SCREENS is a device of its own, whose tabs share their storage.
    """
    devices, faults = {}, []

    def open_tab(address, screen="laptop"):
        def check(request):
            if not request.url.startswith(("data:", address.partition("?")[0])):
                faults.append(request.url)

        if screen not in devices:
            devices[screen] = chromium.new_context(**SCREENS[screen])
        page = devices[screen].new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", check)
        page.goto(address)
        return page

    yield open_tab
    for device in devices.values():
        device.close()
    assert not faults


@pytest.fixture
def serve():
    """Starts a game's real server on loopback. The server gets an `address` and a `stop()`."""
    from refgame_experiments.play.server import claim, create_app, server_on

    servers = []

    def start(game, port=0):
        with claim("127.0.0.1", port) as address:
            server = server_on(address, create_app(game))
        thread = threading.Thread(target=server.serve_forever, args=[0.02], daemon=True)
        thread.start()
        server.address = f"http://127.0.0.1:{server.port}/"
        server.stop = lambda: (server.shutdown(), thread.join())
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.stop()
