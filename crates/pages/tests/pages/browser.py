"""Drives the pages in Chromium: browser.py URL TOKEN MARKUP

Each line printed is a cue for the Rust test that serves the pages.
"""

import shutil
import sys
from typing import Literal

from playwright.sync_api import ConsoleMessage, Page, expect, sync_playwright

URL, TOKEN, MARKUP = sys.argv[1:]
SCREENS: list[tuple[int, Literal["dark", "light"]]] = [(360, "dark"), (1366, "light")]


def cue(what: str) -> None:
    print(what, flush=True)


def sign_in_by_keyboard(page: Page) -> None:
    page.goto(URL)
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No incidents yet")).to_be_visible()


def the_list_updates_and_searches(page: Page) -> None:
    expect(page.locator("#alerts .chip")).to_have_text("Waiting")
    cue("alert")
    row = page.locator("#incident-1")
    expect(row).to_contain_text(MARKUP)
    page.keyboard.press("/")
    page.keyboard.type("payroll")
    expect(page.get_by_text("No incident matches")).to_be_visible()
    page.get_by_role("searchbox").fill("checkout")
    row.click()


def the_answer_arrives_on_the_first_screen(page: Page) -> None:
    expect(page.get_by_text("No report yet")).to_be_visible()
    cue("report")
    expect(page.locator(".headline")).to_have_text("checkout: bad deploy")
    for part in (".impact", ".chart", "#approve", "text=high confidence"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator(".chart .flag")).to_have_text(["change", "onset", "alert"])
    expect(page.locator(".map .cause .name")).to_have_text("checkout")


def outside_text_stays_text(page: Page) -> None:
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".waterfall code.message")).to_have_text(MARKUP)
    expect(page.locator("main img, a[href*='x.test']")).to_have_count(0)


def it_fits_a_phone_and_follows_the_theme(page: Page) -> None:
    backgrounds = set()
    for width, scheme in SCREENS:
        page.set_viewport_size({"width": width, "height": 768})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        backgrounds.add(page.evaluate("getComputedStyle(document.body).background"))
    assert len(backgrounds) == 2


def a_long_trace_can_be_read_on_a_phone(page: Page) -> None:
    page.set_viewport_size({"width": 390, "height": 844})
    page.locator("#example").evaluate("card => card.scrollIntoView()")
    culprit = page.locator(".span.lit .operation")
    expect(culprit).to_be_in_viewport(ratio=1)
    expect(culprit).to_contain_text("ChargeCard")
    page.get_by_text("8 more spans").click()
    steps = page.locator(".label:has-text('/Step') b")
    lefts = steps.evaluate_all("all => all.map(b => b.getBoundingClientRect().left)")
    assert lefts == sorted(set(lefts)) and len(lefts) == 11, lefts
    page.locator(".span.lit summary").click()
    expect(page.get_by_text("the real reason")).to_be_visible()
    page.set_viewport_size({"width": 1366, "height": 768})


def rejecting_asks_first(page: Page) -> None:
    page.locator("#reject").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Reject this fix?")
    dialog.get_by_role("button", name="Cancel").click()
    expect(page.locator(".proposal")).to_contain_text("Awaits approval")


def losing_the_session_loses_neither_place_nor_note(page: Page) -> None:
    page.locator("#claim-3 summary").click()
    page.get_by_label("What it really was").fill("half a thought")
    top = page.evaluate("scrollY")
    # A restart forgets every session.
    page.context.clear_cookies()
    page.get_by_role("link", name="Sign in again").click()
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_label("What it really was")).to_have_value("half a thought")
    expect(page.locator("#claim-3 table")).to_be_visible()
    assert top > 0 and abs(page.evaluate("scrollY") - top) < 100


def approve_by_keyboard(page: Page) -> None:
    page.locator("#approve").focus()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("echo undo checkout")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Run it")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".proposal")).to_contain_text("Recovered")
    expect(page.locator(".chart .flag").last).to_have_text("fix")
    expect(page.locator(".timeline .recovered")).to_contain_text("recovered")
    expect(page.locator(".day").first).to_have_text("Friday, 2026-01-02")


def news_does_not_disturb_the_reader(page: Page) -> None:
    page.locator("#claim-1 summary").press("Enter")
    page.locator("#alert-1 summary").press("Enter")
    page.get_by_label("What it really was").fill("it was")
    cue("resolve")
    expect(page.locator("#heading")).to_contain_text("Resolved")
    expect(page.locator("#claim-1 mark").last).to_be_visible()
    expect(page.locator("#alert-1 dl")).to_be_visible()
    page.keyboard.type(" DNS")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Marked wrong by ana")).to_be_visible()


def the_postmortem_downloads(page: Page) -> None:
    with page.expect_download() as download:
        page.get_by_role("link", name="Postmortem").click()
    assert "it was DNS" in download.value.path().read_text()


def a_page_that_stops_updating_says_so(page: Page) -> None:
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("Inquest does not answer")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_be_hidden()


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        requests: list[str] = []
        console: list[ConsoleMessage] = []
        errors: list[str] = []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: console.append(message))
        page.on("pageerror", lambda error: errors.append(error.message))

        sign_in_by_keyboard(page)
        the_list_updates_and_searches(page)
        the_answer_arrives_on_the_first_screen(page)
        outside_text_stays_text(page)
        it_fits_a_phone_and_follows_the_theme(page)
        a_long_trace_can_be_read_on_a_phone(page)
        rejecting_asks_first(page)
        losing_the_session_loses_neither_place_nor_note(page)
        approve_by_keyboard(page)
        news_does_not_disturb_the_reader(page)
        the_postmortem_downloads(page)
        a_page_that_stops_updating_says_so(page)

        assert all(url.startswith(URL) for url in requests), requests
        expected = ("401 (Unauthorized)", "ERR_INTERNET_DISCONNECTED")
        errors += [message.text for message in console if message.type == "error"]
        assert all(text.endswith(expected) for text in errors), errors


if __name__ == "__main__":
    main()
