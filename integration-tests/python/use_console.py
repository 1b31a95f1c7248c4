"""Signs in, uses the SQL console, and signs out. Takes the dashboard's URL and a viewer's token."""

import sys
from pathlib import Path

from browser import Visit, visit
from playwright.sync_api import Page, expect

SLOW = (
    "SELECT sum(m) FROM (SELECT median(value * 1.5) OVER "
    "(ORDER BY value ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING) AS m FROM range(900000))"
)
FAILS_LATE = "SELECT repeat('x', 200) AS wide, 1 / (20000 - value) AS part FROM range(30000)"


def press(page: Page, button: str, query: str | None = None) -> None:
    if query:
        page.get_by_label("Query").fill(query)
    page.get_by_role("button", name=button, exact=True).click()


def stop_more_queries_than_have_turns(page: Page) -> None:
    for _ in range(5):
        with page.expect_request("**/preview"):
            press(page, "Run", SLOW)
        press(page, "Stop")
        expect(page.locator("#answer")).to_have_text("Stopped.")
    press(page, "Run", "SELECT 41 + 1 AS answer")
    expect(page.locator("#answer td")).to_have_text("42")
    expect(page.get_by_role("button", name="Stop", exact=True)).to_be_hidden()


def download(browser: Visit, page: Page) -> None:
    press(page, "Download CSV", FAILS_LATE)
    expect(page.locator("#answer")).to_have_text("Nothing was saved: division by zero")
    with page.expect_download() as saved:
        press(page, "Download CSV", "SELECT 'é' AS letter")
    text = Path(saved.value.path()).read_text(encoding="utf-8-sig")
    browser.check(text == "letter\né\n", f"the download is {text!r}")


def lose_no_query(page: Page) -> None:
    box, never_run = page.get_by_label("Query"), "SELECT '<b>never run' AS a"
    press(page, "Daily means", never_run)
    box.fill("SELECT 'half typed")
    page.reload()
    expect(box).to_have_value("SELECT 'half typed")
    press(page, never_run)
    expect(box).to_have_value(never_run)


def main(url: str, token: str) -> None:
    with visit(url) as browser:
        browser.expected_statuses |= {400, 401}
        page = browser.open("sql")
        page.get_by_label("Token").fill(token)
        press(page, "Sign in")
        # The form shows before its script has run, which is what makes the page say this.
        expect(page.locator("#pulse")).to_have_text("Live")
        stop_more_queries_than_have_turns(page)
        browser.audit(page)
        browser.shoot(page, "console")
        download(browser, page)
        lose_no_query(page)
        press(page, "Sign out")
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


if __name__ == "__main__":
    main(*sys.argv[1:])
