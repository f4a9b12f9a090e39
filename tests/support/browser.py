"""Headless Chromium, for the tests of pages."""

import contextlib
import shutil

import pytest

LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}
MARKUP = "<img src=x onerror=alert(1)></title><script>alert(2)</script> & $x^{{1+1}}"


@contextlib.contextmanager
def chromium():
    """A browser, or a skip that says what is missing."""
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("there is no chromium on PATH; on Debian, apt-get install chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@contextlib.contextmanager
def visit(browser, address, viewport=LAPTOP):
    """A page that can reach only its own address. Any error, dialog or other request fails it."""
    page, faults = browser.new_page(viewport=viewport), []

    def gate(route):
        if route.request.url.startswith(address):
            route.continue_()
        else:
            faults.append(f"request for {route.request.url}")
            route.abort()

    page.route("**/*", gate)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    try:
        page.goto(address)
        yield page
        assert faults == []
    finally:
        page.close()


def fits_its_width(page):
    """Whether every figure has loaded and the page needs no sideways scroll."""
    return page.evaluate(
        """document.documentElement.scrollWidth <= innerWidth &&
        [...document.querySelectorAll('figure img')].every(image => {
            const box = image.getBoundingClientRect();
            return image.naturalWidth > 0 && box.left >= 0 && box.right <= innerWidth
                && box.width > 300;
        })"""
    )
