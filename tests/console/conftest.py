import pytest
from playwright.sync_api import expect, sync_playwright

from bench.servers import find_program
from tests.processes import needs

expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    """The test fails if a script does, opens a dialog of the browser's, or asks any other host."""
    needs("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_program("chromium"))
        page, faults = browser.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on(
            "request", lambda asked: asked.url.startswith("http://127.0.0.1:") or faults.append(asked.url)
        )
        yield page
        browser.close()
    assert faults == []
