"""Finds the pages by following links, so that a new one is checked without being listed."""

from urllib.parse import parse_qsl, urlsplit

from browser import Visit
from playwright.sync_api import Page

# Links that only change what a page shows are left out, unless they load it anew.
LINKS = """() => [...document.querySelectorAll("a[href]")]
    .filter((link) => !link.getAttribute("href").startsWith("?") || link.closest("[data-kept]"))
    .map((link) => link.href)"""
# Of a list of like parts, such as the console's tables, the first stands for all.
UNFOLD = """() => document.querySelectorAll("details:is([id], :first-of-type):not(.schema details + *)")
    .forEach((part) => (part.open = true))"""


def kind_of(address: str) -> tuple[str, ...]:
    """The pages of two fields are of one kind, but each step of the set-up is a kind."""
    parts = urlsplit(address)
    query = (value if name == "step" else name for name, value in parse_qsl(parts.query))
    return (parts.path, *sorted(query))


def hold_still(page: Page) -> None:
    """From its next load, a page takes itself for out of sight, and so does not update."""
    page.add_init_script("Object.defineProperty(document, 'hidden', { value: true })")


def check_page(visit: Visit, page: Page, name: str) -> None:
    """Unfolded: axe-core and the width, wide and light and at 360 px and dark, and Tab."""
    page.evaluate(UNFOLD)
    visit.audit(page)
    visit.check_keyboard(page)
    visit.shoot(page, name)


def check_every_page(visit: Visit, page: Page) -> set[str]:
    """Checks the first page of each kind that links lead to. Returns their paths."""
    hold_still(page)
    waiting, seen = [visit.url], {kind_of(visit.url)}
    for address in waiting:
        answer = page.goto(address)
        visit.check(answer is not None and answer.ok, f"the link to {address} is broken")
        for link in page.evaluate(LINKS):
            kind = kind_of(link)
            if link.startswith(visit.url) and kind[0] != "/download" and kind not in seen:
                seen.add(kind)
                waiting.append(link)
        check_page(visit, page, "-".join(kind_of(address)).strip("/") or "farm")
    return {kind[0] for kind in seen}
