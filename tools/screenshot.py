"""Remake viewer.png and compaction.png in docs/images, from the example traces. Needs chromium on PATH."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from miniagent.report.viewer import render
from miniagent.trace.importers import open_log

ROOT = Path(__file__).parent.parent
IMAGES = ROOT / "docs" / "images"


def show(page: Page, name: str, folder: Path) -> None:
    trace = open_log(ROOT / f"traces/examples/{name}.jsonl")
    (path := folder / f"{name}.html").write_text(render([(name, trace)], unasked_what_ifs=False), "utf-8")
    page.goto(path.as_uri())


def whole_run(page: Page, folder: Path) -> None:
    show(page, "scripted-package-layered", folder)
    page.locator(".turn:has(.key.mark) > .row button").first.dispatch_event("click")
    page.evaluate("transcript.scrollTop = document.querySelector('.turn[aria-current]').offsetTop")
    page.wait_for_timeout(300)
    page.screenshot(path=IMAGES / "viewer.png")


def one_compaction(page: Page, folder: Path) -> None:
    show(page, "scripted-package-ledger", folder)
    rebuild = page.locator(".compaction", has=page.locator("summary > .clip", has_text="ledger")).nth(1)
    rebuild.locator("summary").click()
    page.mouse.move(0, 0)
    sides = rebuild.locator(".columns")
    sides.evaluate("sides => Object.assign(sides.style, { padding: '12px', margin: '0 -12px' })")
    sides.locator(".scroller").evaluate_all("all => all.forEach(one => one.style.maxHeight = 'none')")
    sides.screenshot(path=IMAGES / "compaction.png")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        whole_run(browser.new_page(viewport={"width": 1100, "height": 930}), Path(folder))
        sharp = browser.new_page(viewport={"width": 1080, "height": 900}, device_scale_factor=1.5)
        one_compaction(sharp, Path(folder))


if __name__ == "__main__":
    main()
