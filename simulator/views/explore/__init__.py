"""The live explorer: Mesa's SolaraViz, served to this computer only."""

import importlib.util
import os
import socket
import warnings
from collections.abc import Callable

from simulator.errors import InputError
from simulator.loading import ScenarioSource, load_scenario

__all__ = ["serve"]
_HOST = "127.0.0.1"
_EXTRA = ("altair", "solara", "solara_assets")
# Solara reads these on import. Left to itself, it reports usage to its makers and may use a CDN.
_SOLARA = {
    "SOLARA_APP": "simulator.views.explore.page",
    "SOLARA_MODE": "production",
    "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false",
    "SOLARA_ASSETS_PROXY": "true",
    "SOLARA_CHECK_HOOKS": "off",  # it would warn users of Mesa 3.3's own components
    "SOLARA_THEME_SHOW_BANNER": "false",
    "SOLARA_THEME_TITLE": "ewasim",
    "SOLARA_KERNEL_CULL_TIMEOUT": "10m",
}


def serve(scenario: ScenarioSource, port: int, announce: Callable[[str], object]) -> None:
    """Serve the explorer until Ctrl-C, and pass its address to `announce` once it can be opened."""
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise InputError("the explorer needs Solara", 'install the extra: pip install ".[explore]"')
    from simulator.views.explore.live import LiveModel
    from simulator.views.explore.sliders import Sliders

    sliders = Sliders(load_scenario(scenario))
    with _listen(port) as listener:
        LiveModel(
            sliders.scenario(sliders.start)
        ).step()  # so that the first click need not compile
        os.environ.update(_SOLARA)
        warnings.filterwarnings("ignore", "Cookies with samesite")  # which concerns public hosts
        import uvicorn
        from solara.server.starlette import app
        from starlette.middleware.trustedhost import TrustedHostMiddleware

        from simulator.views.explore import page

        page.served.append(sliders)
        local_only = TrustedHostMiddleware(app, allowed_hosts=[_HOST, "localhost"])
        config = uvicorn.Config(local_only, log_level="warning", timeout_graceful_shutdown=2)
        announce(f"http://{_HOST}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        cause = f"cannot use port {port}: {os.strerror(error.errno or 0).lower()}"
        raise InputError(cause, "give another with --port, or --port 0 for any free one") from None
