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
_HURRY = """
    const later = setTimeout;
    window.setTimeout = (action, delay, ...values) => later(action, delay / SPEED, ...values);
"""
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

    Each of the SCREENS is a device of its own, whose tabs share their storage. `speed` hurries
    the page's timers, for a test that would only wait for them.
    """
    devices, faults = {}, []

    def open_tab(address, screen="laptop", speed=1):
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
        if speed != 1:
            page.add_init_script(_HURRY.replace("SPEED", str(speed)))
        page.goto(address)
        return page

    yield open_tab
    for device in devices.values():
        device.close()
    assert not faults


class Server:
    """The real server, in a thread. While `is_answering` is cleared, it stalls."""

    def __init__(self, session, port):
        from refgame_experiments.play.server import claim, create_app, server_on

        app, self.is_answering = create_app(session), threading.Event()
        app.before_request(lambda: self.is_answering.wait(60) and None)
        self.is_answering.set()
        self._server = server_on(claim("127.0.0.1", port), app)
        self.port = int(self._server.effective_port)
        self.address = f"http://127.0.0.1:{self.port}/"
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def stop(self):
        from waitress.wasyncore import close_all

        if self._thread.is_alive():
            self.is_answering.set()
            self._server.task_dispatcher.shutdown()
            self._server.trigger.pull_trigger(lambda: close_all(self._server._map))
            self._thread.join()


@pytest.fixture
def serve():
    """Starts a `Server` on loopback, for free play or a study."""
    servers = []

    def start(session, port=0):
        servers.append(Server(session, port))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
