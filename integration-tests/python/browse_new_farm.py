"""Signs in to an empty farm, checks its pages and its errors, and then reads a probe from Chicago.

Usage: browse_new_farm.py URL FARM_FOLDER EDITORS_TOKEN VIEWERS_TOKEN
"""

import re
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import browser
from browse_pages import check_every_page, check_page, hold_still
from browser import PHONE, Visit
from playwright.sync_api import Page, expect

# As long as a logger's serial number, and with nowhere to break.
NODE = "0004a30b001c0530eui64probenorth"


def sign_in(page: Page, token: str) -> None:
    """By keyboard alone."""
    page.get_by_label("Token").focus()
    page.keyboard.type(token)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def check_the_empty_farm(visit: Visit, editor: str) -> None:
    page = visit.open("sign-in")
    sign_in(page, "not the token")
    expect(page.get_by_role("alert")).to_be_visible()
    check_page(visit, page, "sign-in")
    sign_in(page, editor)
    paths = check_every_page(visit, page)
    visit.check({"/", "/setup", "/inputs", "/sql"} <= paths, f"links lead only to {paths}")
    page.context.close()


def check_the_errors(visit: Visit, viewer: str) -> None:
    page = visit.open()
    sign_in(page, viewer)
    expect(page.get_by_role("link", name="Set up", exact=True)).to_have_count(0)
    for path, status in [("field?id=gone", 404), ("download?file=report", 409), ("setup", 403)]:
        answer = page.goto(visit.url + path)
        visit.check(answer is not None and answer.status == status, f"{path} is not a {status}")
        check_page(visit, page, f"error-{status}")
    page.context.close()


def add_a_probe(farm: Path) -> datetime:
    """Hourly readings for ten days. Returns the midnight, in UTC, since which they are dry."""
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    midnight = now.replace(hour=0) - timedelta(days=1)
    times = [now - timedelta(hours=hours) for hours in range(240)]
    rows = [f"{NODE},{time.isoformat()},{0.1 if time >= midnight else 0.3}\n" for time in times]
    unfinished = farm / "probes.csv"
    unfinished.write_text("node_id,time,moisture\n" + "".join(rows))
    unfinished.rename(farm / "inbox/probes/probes.csv")
    return midnight


def read_from_chicago(page: Page, midnight: datetime) -> None:
    local = midnight.astimezone(ZoneInfo("America/Chicago"))
    shown = re.compile(rf"\b{local.day} {local:%b}\w*( {local.year})?, {local:%H:%M}")
    expect(page.locator(".alert time").first).to_have_text(shown)
    # Readings may be committed after their alert, and a page that is held still would miss them.
    expect(page.locator("#readings")).to_be_visible()
    # The day that ends with that reading, so that the first press of a key reads it out.
    until = urlencode({"range": "day", "until": f"{midnight + timedelta(minutes=30):%FT%TZ}"})
    node_page = page.url
    hold_still(page)
    page.goto(f"{node_page}&{until}")
    chart = page.locator("history-chart:has(canvas)").first
    chart.press("ArrowLeft")
    expect(chart.locator(".readout")).to_contain_text(shown)
    page.goto(node_page)


def go_earlier_and_back(page: Page) -> None:
    chart = page.locator("history-chart").first
    address, first = page.url, chart.get_attribute("id") or ""
    page.evaluate("window.isFirstLoad = true")
    page.get_by_role("link", name="Earlier").click()
    expect(chart).not_to_have_id(first)
    page.go_back()
    expect(chart).to_have_id(first)
    page.go_forward()
    expect(chart).not_to_have_id(first)
    page.go_back()
    expect(page).to_have_url(address)
    assert page.evaluate("window.isFirstLoad === true"), "the page was left"


def main() -> None:
    url, farm, editor, viewer = sys.argv[1:]
    with browser.visit(url) as visit:
        visit.expected_statuses |= {401, 403, 404, 409}
        check_the_empty_farm(visit, editor)
        check_the_errors(visit, viewer)

        midnight = add_a_probe(Path(farm))
        page = visit.open(size=PHONE)
        sign_in(page, viewer)
        node = page.locator(".place.is-warning").get_by_role("link", name=NODE).first
        expect(node).to_be_visible()
        visit.check_width(page)
        node.click()
        read_from_chicago(page, midnight)
        visit.check_width(page)
        go_earlier_and_back(page)


if __name__ == "__main__":
    main()
