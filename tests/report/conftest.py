import os
import shutil

import pytest

from tests.report.pages import LAYERED, TRUNCATE, made


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    return made(tmp_path_factory.mktemp("page"), LAYERED, TRUNCATE)


@pytest.fixture(scope="module")
def browser():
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

    def open_page(path):
        allowed.add(path.parent.as_uri())
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not faults
