"""Uses a freshly started `soilflow demo` in headless Chromium, as a grower would.

Usage: browse_demo.py URL BINARY
"""

import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import browser
from browse_pages import check_every_page
from browser import DESKTOP, PHONE, Visit
from playwright.sync_api import Locator, Page, ViewportSize, expect

NODE = "sim-000"
FIELD = "field?id=south-2"
# Half an hour off UTC's grid, so that a time left in UTC cannot pass for a local one.
ZONE = "Asia/Kolkata"
LEAD = re.compile(r"Lead here: [\d.]+.mg/kg \([\d.]+–[\d.]+\)Limit: at most 120.mg/kg")
PLACE_IN_MAP = """(shape) => {
    const [own, map] = [shape, shape.closest("farm-map")].map((it) => it.getBoundingClientRect());
    return [own.x - map.x, own.y - map.y, own.width].map(Math.round);
}"""


def open_live(visit: Visit, path: str = "", size: ViewportSize = DESKTOP) -> Page:
    page = visit.open(path, size, zone=ZONE)
    expect(page.locator("#pulse")).to_have_text("Live")
    page.evaluate("window.isFirstLoad = true")
    return page


def check_no_reload(visit: Visit, page: Page) -> None:
    visit.check(page.evaluate("window.isFirstLoad === true"), f"{page.url} was reloaded")


def repeat(action: Callable[[], None], shown: Locator, text: str | re.Pattern[str]) -> None:
    """An update may redraw or move a thing just as it is used, so that the action misses it."""
    # A new try drops the last one's answer, so each waits longer.
    for wait_ms in [5_000, 20_000, 60_000]:
        action()
        with suppress(AssertionError):
            return expect(shown).to_contain_text(text, timeout=wait_ms)
    action()
    expect(shown).to_contain_text(text)


def await_update(page: Page) -> None:
    commit = page.locator("#page").get_attribute("data-commit") or ""
    expect(page.locator("#page")).not_to_have_attribute("data-commit", commit)


def follow_an_alert(visit: Visit) -> None:
    page = open_live(visit)
    reason = page.locator(".place.is-warning, .place.is-critical").locator(".finding")
    dry = reason.filter(has_text=re.compile(f"Moisture below 18% at 20.cm · {NODE}"))
    # One that is open already did not arrive, so the next is waited for.
    expect(dry).to_have_count(0)
    expect(dry).to_be_visible()
    check_no_reload(visit, page)
    expect(page.locator("h1")).to_contain_text("attention")

    dry.get_by_role("link", name=NODE).click()
    expect(page.locator("h1")).to_have_text(NODE)
    chart = page.locator("history-chart").first
    repeat(lambda: chart.press("ArrowLeft"), chart.locator(".readout"), "%")
    shown, stored = page.locator("time[data-show=clock]").first.evaluate(
        "time => [time.textContent, new Date(time.dateTime).getUTCMinutes()]"
    )
    visit.check(shown.endswith(f":{(stored + 30) % 60:02}"), f"{shown} is not in {ZONE}")
    page.close()


def acknowledge_an_alert(visit: Visit) -> None:
    """The lead's, since the dry node's may end at any moment."""
    page = open_live(visit, FIELD)
    alert = page.locator(".alert", has_text="Lab result of")
    alert.get_by_role("button", name="Acknowledge").click()
    expect(alert.locator(".done")).to_contain_text("Acknowledged")
    page.close()


def run_a_query(visit: Visit) -> None:
    page = open_live(visit, "sql")
    query = f"SELECT DISTINCT node_id, '<b>x</b>' AS a, '=cmd()' AS b FROM latest WHERE node_id = '{NODE}'"
    page.get_by_label("Query", exact=True).fill(query)
    page.get_by_role("button", name="Run", exact=True).click()
    await_update(page)
    expect(page.get_by_label("Query", exact=True)).to_have_value(query)
    expect(page.locator("#answer td")).to_have_text([NODE, "<b>x</b>", "=cmd()"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = download.value.path().read_text(encoding="utf-8-sig").splitlines()
    visit.check(rows == ["node_id,a,b", f"{NODE},<b>x</b>,'=cmd()"], f"the CSV holds {rows}")
    page.close()


def keep_the_view(visit: Visit) -> None:
    page = open_live(visit, size={"width": 1280, "height": 500})
    page.get_by_label("Layer").select_option("Lead map")
    image = page.locator(".leaflet-image-layer")
    expect(image).not_to_have_js_property("naturalWidth", 0)
    whole_farm = page.locator(".leaflet-control-scale-line").inner_text()
    page.get_by_role("button", name="Zoom in").click()
    expect(page.locator(".leaflet-control-scale-line")).not_to_have_text(whole_farm)
    page.evaluate("scrollTo(0, 40)")
    await_update(page)
    outline = page.locator("farm-map .field").first
    place = outline.evaluate(PLACE_IN_MAP)
    await_update(page)
    expect(page.get_by_label("Layer")).to_have_value("Lead map")
    expect(page.locator(".leaflet-control-scale-line")).not_to_have_text(whole_farm)
    visit.check(outline.evaluate(PLACE_IN_MAP) == place, "an update moved the map")
    visit.check(page.evaluate("scrollY") > 0, "an update scrolled the page")
    page.close()


def read_the_lead_map(visit: Visit) -> None:
    page = open_live(visit, FIELD)
    page.get_by_label("Layer").select_option("Lead map")
    expect(page.locator("#legend")).to_contain_text(re.compile("Limit: at most 120.mg/kg"))
    expect(page.locator("#legend .limit")).to_have_text("120")
    farm_map, details = page.locator("farm-map"), page.locator("#map-details")
    repeat(farm_map.hover, page.locator(".leaflet-tooltip"), LEAD)
    repeat(lambda: farm_map.press("Enter"), details, LEAD)
    farm_map.press("Escape")
    expect(details).to_be_empty()

    page.get_by_label("Layer").select_option("Management zones")
    zone = page.get_by_role("button", name="Zone 1 of south-2")
    repeat(lambda: zone.press("Enter"), details, re.compile("Zone 1 of south-2.*Lead"))
    await_update(page)
    expect(details).to_contain_text("Zone 1 of south-2")
    check_no_reload(visit, page)
    page.close()


def tap_the_maps(visit: Visit) -> None:
    page = open_live(visit, FIELD + "&layer=Lead+map", PHONE)
    farm_map, details = page.locator("farm-map"), page.locator("#map-details")
    repeat(farm_map.tap, details, LEAD)
    page.get_by_label("Layer").select_option("Management zones")
    expect(details).to_be_empty()
    zone = re.compile(r"Zone \d of south-2")
    repeat(lambda: farm_map.tap(position={"x": 110, "y": 100}), details, zone)
    check_no_reload(visit, page)
    page.close()


def tell_the_figures_apart(visit: Visit) -> None:
    """This field's lead is one figure at the map's worst spot, one on average, and one by a scene."""
    # On a layer with no image, since the map's files may yet be replaced.
    page = open_live(visit, "field?id=south-3&layer=Status")
    expect(page.locator("#findings")).to_contain_text("The map’s worst spot is estimated at")
    figures = re.compile("the map’s mean is .*past it on the map.*Scene, by a model of")
    expect(page.locator("#soil")).to_contain_text(figures)
    expect(page.locator("#findings")).to_contain_text(re.compile("above 120.mg/kg"))
    page.close()


def print_a_report(visit: Visit) -> None:
    page = open_live(visit, FIELD)
    expect(page.locator("#water history-chart canvas")).to_have_count(2)
    expect(page.locator("#rates")).to_contain_text("Ground limestone")
    page.goto(visit.url)
    with page.expect_download() as download:
        page.get_by_role("link", name="download the report").click()
    page.goto("about:blank")
    page.set_content(download.value.path().read_text(encoding="utf-8"))
    expect(page.locator(".running h2", has_text="south-2")).to_be_visible()
    visit.audit(page)
    # Letter's and A4's widths, less the report's margins, are at least 680 px.
    page.set_viewport_size({"width": 680, "height": 900})
    page.emulate_media(media="print")
    width = page.evaluate("document.documentElement.scrollWidth")
    visit.check(width <= 680, f"the report is {width} px wide, which does not fit on A4")
    page.close()


def see_every_page(visit: Visit) -> None:
    page = visit.open()
    paths = check_every_page(visit, page)
    visit.check({"/field", "/node", "/models", "/setup"} <= paths, f"links lead only to {paths}")
    page.close()


def run_the_suggested_commands(visit: Visit, binary: str) -> None:
    page = visit.open("models")
    commands = page.locator(".command").all_text_contents()
    page.goto(visit.url + FIELD)
    commands += page.locator(".command").all_text_contents()
    with tempfile.TemporaryDirectory() as elsewhere:
        for command in commands:
            subprocess.run([binary, *shlex.split(command)[1:]], cwd=elsewhere, check=True)
        visit.check(Path(elsewhere, "sampling-plan.csv").exists(), f"no plan from {commands}")
    page.close()


def lose_the_server(visit: Visit) -> None:
    # A page of its own, since the failed requests are console errors.
    page = visit.browser.new_page()
    page.set_default_timeout(browser.DEADLINE_MS)
    page.goto(visit.url)
    page.route("**/*", lambda route: route.abort())
    expect(page.locator("#lost")).to_contain_text("Lost the server")
    page.unroute("**/*")
    expect(page.locator("#lost")).to_be_hidden()
    page.close()


def main() -> None:
    url, binary = sys.argv[1:]
    with browser.visit(url) as visit:
        follow_an_alert(visit)
        run_a_query(visit)
        # This waits for the lead map's last drawing, after which its files keep their addresses.
        tell_the_figures_apart(visit)
        acknowledge_an_alert(visit)
        keep_the_view(visit)
        read_the_lead_map(visit)
        tap_the_maps(visit)
        print_a_report(visit)
        see_every_page(visit)
        run_the_suggested_commands(visit, binary)
        lose_the_server(visit)


if __name__ == "__main__":
    main()
