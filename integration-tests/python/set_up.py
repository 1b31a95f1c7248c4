"""Sets up an empty farm in Chromium, as a grower would, and after a restart finds it all kept."""

import sys
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from browser import PHONE, Visit, visit
from playwright.sync_api import FilePayload, Locator, Page, expect

KML = """<kml xmlns="http://www.opengis.net/kml/2.2"><Placemark><name>north</name><Polygon>
<outerBoundaryIs><LinearRing><coordinates>-96.61,39.1 -96.605,39.1 -96.605,39.104 -96.61,39.104
-96.61,39.1</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></kml>"""


class Tiles(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "image/svg+xml")
        self.end_headers()
        self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"/>')

    def log_message(self, *_: object) -> None:
        pass


def file(name: str, text: str) -> FilePayload:
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


def control(page: Page, name: str) -> Locator:
    return page.locator(f'#setup [name="{name}"]').first


def save(page: Page, button: str, outcome: str) -> None:
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).press("Enter")
    expect(page.locator("#saved")).to_contain_text(outcome)


def follow(page: Page, link: str) -> None:
    with page.expect_navigation():
        page.get_by_role("link", name=link).first.click()


def examine(visitor: Visit, page: Page, name: str) -> None:
    """For a state that no link leads to on the demo farm."""
    visitor.shoot(page, f"setup-{name}")
    visitor.audit(page)


def describe_farm(visitor: Visit, page: Page) -> None:
    follow(page, "Set up the farm")
    control(page, "name").fill("Creek <Farm>")
    page.get_by_role("button", name="Choose this device’s zone").click()
    save(page, "Save", "America/Chicago")
    visitor.shoot(page, "setup-farm")


def add_fields(visitor: Visit, page: Page) -> None:
    follow(page, "Next: fields")
    examine(visitor, page, "no-fields")
    page.locator("input[type=file]").set_input_files(file("boundaries.kml", KML))
    save(page, "Add these fields", "Saved 1 field")
    follow(page, "north")
    control(page, "crop").select_option("maize")
    control(page, "planted").fill("2026-04-20")
    control(page, "texture").select_option("silt loam")
    visitor.shoot(page, "setup-field")
    save(page, "Save", "Saved the field north")

    # Two corners by taps, and the third by the keyboard.
    control(page, "name").fill("south")
    page.get_by_label("Show a place").fill("39.096, -96.607")
    page.get_by_label("Show a place").press("Enter")
    for x in (80, 240):
        page.locator("setup-map").tap(position={"x": x, "y": 240})
    page.locator("setup-map").press("Enter")
    visitor.shoot(page, "setup-drawing")
    save(page, "Add this field", "Added the field south")


def add_rule(visitor: Visit, page: Page) -> None:
    follow(page, "Choose a rule")
    control(page, "limit").fill("0.2")
    control(page, "clear_at").fill("23")
    page.get_by_role("button", name="Add this rule").click()
    expect(page.locator("[data-outcome]")).to_contain_text("in percent")
    expect(control(page, "clear_at")).to_have_value("23")
    examine(visitor, page, "refused-rule")
    control(page, "limit").fill("20")
    save(page, "Add this rule", "Moisture below 20%")


def add_destination(visitor: Visit, page: Page, hook: str) -> None:
    follow(page, "Next: destinations")
    control(page, "name").fill("office")
    control(page, "url").fill(hook)
    save(page, "Add this destination", "Added office")
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("The test was delivered.")).to_be_visible()
    visitor.check(hook not in page.content(), "the page shows the webhook's address")
    control(page, "channel").select_option("email")
    examine(visitor, page, "destinations")


def add_readings(visitor: Visit, page: Page) -> None:
    follow(page, "Next: data")
    now = datetime.now(UTC)
    rows = [f"{now - timedelta(hours=3 - n):%FT%H:%MZ},{24 - 4 * n},3.{n}" for n in range(3)]
    logger = file("creek.csv", "\n".join(["time,Port1,Batt", *rows, ""]))
    page.locator("input[type=file]").set_input_files(logger)
    expect(page.locator("#review h2")).to_contain_text("creek.csv gives 0 records")
    visitor.shoot(page, "setup-unread-file")
    page.get_by_label("Read Port1 as").select_option("moisture")
    page.get_by_label("Depth of Port1").fill("20")
    page.get_by_label("Read Batt as").select_option(label="Leave out")
    page.get_by_role("button", name="Read it again").click()
    expect(page.locator("#review")).to_contain_text("look like percent")
    page.get_by_label("Unit of moisture").select_option("%")
    page.get_by_role("button", name="Read it again").click()
    expect(page.locator("#review h2")).to_contain_text("gives 3 records and 0 rejects")
    expect(page.locator("#review table")).to_contain_text("0.16")
    page.locator("#review summary").click()
    examine(visitor, page, "read-file")
    visitor.check_keyboard(page)
    save(page, "Take it in", "Took in creek.csv")


def first_visit(visitor: Visit, hook: str) -> None:
    visitor.expected_statuses.add(400)
    page = visitor.open(size=PHONE)
    examine(visitor, page, "guide")
    describe_farm(visitor, page)
    add_fields(visitor, page)
    page.goto(visitor.url)
    expect(page.locator("#guide .finished")).to_have_count(1)
    add_rule(visitor, page)
    add_destination(visitor, page, hook)
    add_readings(visitor, page)

    page.goto(visitor.url)
    expect(page.locator("#guide")).to_contain_text("Some report already")
    follow(page, "Place your nodes")
    expect(control(page, "node_id")).to_have_value("creek")
    control(page, "field").select_option("north")
    examine(visitor, page, "nodes")
    save(page, "Add this node", "Placed creek in north")

    follow(page, "Irrigation")
    control(page, "field").select_option("north")
    control(page, "applied").fill("25")
    save(page, "Log it", "Logged 25 mm on north")
    visitor.shoot(page, "setup-irrigation")
    follow(page, "See the farm")
    expect(page.locator("#places [data-urgent]", has_text="north").first).to_be_visible()
    expect(page.locator("#guide")).to_have_count(0)


def switch_base_map(visitor: Visit, page: Page) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        visitor.other_servers.append(origin)
        page.goto(visitor.url + "setup")
        control(page, "url").fill(origin + "/{z}/{x}/{y}.svg")
        control(page, "attribution").fill("<b>Our</b> tiles")
        save(page, "Turn it on", "is on")
        for path in ("", "setup?step=nodes"):
            page.goto(visitor.url + path)
            expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
            expect(page.get_by_text("<b>Our</b> tiles")).to_be_visible()
        page.goto(visitor.url + "setup")
        save(page, "Turn it off", "is off")
        policy = page.request.get(visitor.url).headers["content-security-policy"]
        visitor.check(origin not in policy, "the policy allows tiles while the base map is off")
        server.shutdown()


def second_visit(visitor: Visit) -> None:
    page = visitor.open()
    expect(page.locator(".brand")).to_have_text("Creek <Farm>")
    expect(page.locator("#places [data-urgent]", has_text="north").first).to_be_visible()
    for path, kept in [
        ("setup?step=fields", "maize · planted 2026-04-20"),
        ("setup?step=nodes&node=creek", "In north"),
        ("setup?step=rules", "Moisture below 20%"),
        ("setup?step=destinations", "office"),
        ("setup?step=irrigation", "25 mm"),
        ("inputs", "inbox/probes/creek.csv"),
        ("inputs", "inbox/irrigation/logged.csv"),
    ]:
        page.goto(visitor.url + path)
        expect(page.locator("main")).to_contain_text(kept)
        visitor.shoot(page, f"kept-{path.split('=')[-1]}")
    switch_base_map(visitor, page)


if __name__ == "__main__":
    which, url, webhook = sys.argv[1:]
    with visit(url) as opened:
        if which == "first":
            first_visit(opened, webhook)
        else:
            second_visit(opened)
