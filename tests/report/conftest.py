import os
import shutil

import pytest

from tests.report.pages import LAYERED, TRUNCATE, made

WIDTHS = {"laptop": 1280, "phone": 390}


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    return made(tmp_path_factory.mktemp("page"), LAYERED, TRUNCATE)


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, beside which no other test could start its own."""
    if not (program := os.environ.get("MINIAGENT_TEST_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs chromium on PATH, or its path in MINIAGENT_TEST_CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a page. A request outside its folder, a script error or a breach of policy fails the test."""
    page, faults, allowed = browser.new_page(viewport={"width": 1280, "height": 900}), [], set()
    page.on("request", lambda request: request.url.startswith(tuple(allowed)) or faults.append(request.url))
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))

    def open_page(path, width=WIDTHS["laptop"]):
        page.set_viewport_size({"width": width, "height": 900})
        allowed.add(path.parent.as_uri())
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not faults


@pytest.fixture(params=WIDTHS)
def visit_at_each_width(visit, request):
    """Whatever a test has opened, the page must not have grown wider than the screen."""
    pages, width = [], WIDTHS[request.param]

    def open_page(path):
        pages.append(visit(path, width))
        return pages[-1]

    yield open_page
    assert all(page.evaluate("document.documentElement.scrollWidth") == width for page in pages)
