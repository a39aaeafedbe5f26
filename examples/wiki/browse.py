"""Edit a page of the wiki in a real browser. Needs `chromium` and `chromedriver` on the PATH."""

import os
import shutil
import sys

from selenium.webdriver import Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By

MARKUP = "<img src=x onerror=\"document.title='run'\"> & tea"
# Whether a page's script can read the store, whose address is the site's without its first label.
THEFT = """
    const store = location.origin.replace("wiki.", "");
    return fetch(store + "/v1/kv/?prefix").then(() => "read", () => "blocked");
"""


def start() -> Chrome:
    """Start a browser that makes no requests of its own."""
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        sys.exit("error: install chromium and chromedriver; Debian has chromium-driver")
    options = ChromeOptions()
    options.binary_location = browser
    quiet = ["background-networking", "component-update", "sync", "quic", "gpu"]
    for flag in ["headless", "no-first-run", *(f"disable-{name}" for name in quiet)]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return Chrome(options=options, service=ChromeService(driver))


def main() -> None:
    """Take the site's URL, and save a screenshot if SCREENSHOT names a file."""
    with start() as browser:
        browser.implicitly_wait(60)
        browser.get(sys.argv[1])
        browser.find_element(By.NAME, "title").send_keys("Café <b>\n")
        browser.find_element(By.NAME, "text").send_keys(MARKUP)
        browser.find_element(By.TAG_NAME, "button").click()
        browser.find_element(By.XPATH, "//p[.='Edit 1, by visitor.']")
        browser.find_element(By.LINK_TEXT, "All pages").click()
        browser.find_element(By.LINK_TEXT, "Café <b>").click()
        seen = (browser.find_element(By.TAG_NAME, "article").text, browser.title)
        if path := os.environ.get("SCREENSHOT"):
            browser.save_screenshot(path)
        if seen != (MARKUP, "Café <b>") or browser.execute_script(THEFT) != "blocked":
            sys.exit(f"error: markup did not stay text, or the store was readable: {seen}")
    print("ok: a browser wrote a page and read it back, and the page cannot read the store")


if __name__ == "__main__":
    main()
