"""A study's report, in words and in a browser."""

import json
import shutil

import pytest

from miniagent.report.study import remarks, tables, write_page
from tests.study import stand_in
from tests.support import ROOT, cli

STORED = ROOT / "tests/formats"


@pytest.fixture
def report(project):
    """Of a finished study, so that no model is asked."""
    shutil.copytree(STORED / "study-1-ledger", project / "out")
    with stand_in.server() as server:
        command = stand_in.study(server.url, STORED / "study-1-ledger-tasks", project / "out")
        return json.loads(cli(*command, "--arm", "ledger@1500,one-line").stdout)


def test_every_pair_has_a_page_with_a_way_back(visit, report, project):
    page = visit(project / "out/report.html", 390)
    addresses = page.locator("a").evaluate_all("links => links.map(link => link.href)")
    assert len(set(addresses)) == 7  # phase A, and two arms on three seeds
    assert all(address.endswith(".html") for address in addresses)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert {"Full history (PRE)", "Compacted (POST)"} <= set(page.locator("dt").all_inner_texts())
    page.get_by_role("link", name="full history passed, compacted failed").first.click()
    assert page.locator("h1").inner_text() == "damage, pair 1: damage"
    assert page.locator("nav button").all_inner_texts() == ["Full history", "Compacted by ledger@1500"]
    page.get_by_role("link", name="Back to the report").click()
    assert page.url.endswith("/out/report.html")


def test_three_arms_fit_a_laptop_and_a_phone_is_told_to_scroll(visit_at_each_width, report, project):
    report["arms"]["layered@1500"] = report["arms"]["ledger@1500"]
    arms = report["tasks"]["damage"]["arms"]
    arms["layered@1500"] = arms["ledger@1500"]
    page = visit_at_each_width(write_page(report, project / "out"))
    is_phone = page.viewport_size["width"] < 400
    page.locator(".sideways", has_text="columns").last.wait_for(state="attached")
    cut = page.locator(".wide").evaluate_all("all => all.map(e => e.scrollWidth > e.clientWidth + 1)")
    assert cut == [hint.is_visible() for hint in page.locator(".sideways").all()] == [is_phone] * 3


def test_when_phase_a_solved_everything_the_report_names_the_flag(visit, report, project):
    report["solved_in_phase_a"] = ["damage"]
    report["tasks"]["damage"]["arms"] = {}
    assert tables(report) == []
    assert "lower --lead-steps" in remarks(report)[-1]
    shown = visit(write_page(report, project / "out")).locator("main").inner_text()
    assert "Nothing was compared" in shown
    assert "0 of 0" not in shown


def test_a_rate_out_of_no_tasks_is_explained(report):
    for arm in report["arms"].values():
        arm["damage"], arm["rescue"] = arm["rescue"], arm["damage"]
    assert "0 of 0" not in str(tables(report))
    assert "Allow more --steps" in remarks(report)[-1]
