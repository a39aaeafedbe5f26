"""The console in Chromium. If SCREENSHOTS names a folder, pictures of each view are saved there."""

import itertools
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from urllib.parse import quote

from browse import start
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from support import Case, eventually

MARKUP = "<img src=x onerror=\"document.title='run'\">&amp;"
WIDE = (1280, 800)
LOOKS = [("light", WIDE, "light"), ("dark", WIDE, "dark"), ("narrow", (375, 760), "light")]
OVERFLOWS = """return [...document.querySelectorAll("html, .scroll, td")]
    .filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.textContent.slice(0, 99))"""


class Console(Case):
    @classmethod
    def dev_options(cls):
        return ["--replicas=5"]

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.browser = cls.lasting.enter_context(start())
        cls.downloads = cls.folder / "downloads"
        behavior = {"behavior": "allow", "downloadPath": str(cls.downloads)}
        cls.browser.execute_cdp_cmd("Browser.setDownloadBehavior", behavior)

    def tearDown(self):
        # A refused request is logged too, and some are meant.
        faults = [it for it in self.browser.get_log("browser") if it["source"] != "network"]
        self.assertEqual(faults, [])

    def dress(self, size, scheme):
        screen = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def look(self, name):
        """Nothing may need scrolling sideways."""
        for label, size, scheme in LOOKS:
            self.dress(size, scheme)
            self.assertEqual(self.script(OVERFLOWS), [], label)
            if folder := os.environ.get("SCREENSHOTS"):
                self.dress((size[0], self.find("html").get_property("scrollHeight")), scheme)
                Path(folder).mkdir(parents=True, exist_ok=True)
                self.browser.save_screenshot(f"{folder}/{name}-{label}.png")
        self.dress(WIDE, "light")

    def visit(self, view, url=None):
        self.browser.get("about:blank")
        self.dress(WIDE, "light")
        self.browser.get(f"{url or self.url}/#{view}")

    def script(self, source, *arguments):
        return self.browser.execute_script(source, *arguments)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def sees(self, selector, text):
        shown = "return document.querySelector(arguments[0]).checkVisibility()"
        eventually(
            f"{selector} shows {text!r}",
            lambda: self.script(shown, selector) and text in self.find(selector).text,
        )

    def click(self, label):
        """The last that is shown, since a dialog comes after the page."""
        found = """return [...document.querySelectorAll("a, button")]
            .findLast((it) => it.textContent.trim() === arguments[0] && it.checkVisibility())"""
        eventually(f"there is a {label!r}", lambda: self.script(found, label)).click()

    def fill(self, selector, text):
        self.find(selector).clear()
        self.find(selector).send_keys(text)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, label):
        for _ in range(30):
            if self.browser.switch_to.active_element.accessible_name == label:
                return
            self.press(Keys.TAB)
        self.fail(f"Tab does not reach {label!r}")

    def open_key(self, shown):
        self.fill("#prefix", shown + Keys.ENTER)
        self.sees("#list-summary", "Keys 1 to 1,")
        self.sees("#key-list", shown)
        self.click(shown)
        eventually("it is open", lambda: self.find("#key").get_property("value") == shown)

    def stored(self, key):
        return self.http("GET", f"/v1/kv/{quote(key)}").body

    def downloaded(self, name):
        eventually(f"{name} is there", (self.downloads / name).exists)
        return self.downloads / name

    def test_markup_in_a_key_and_its_value_stays_text_and_has_a_receipt(self):
        self.visit("keys")
        self.click("New key")
        self.fill("#key", f"{MARKUP}/../key")
        self.fill("#value", f"</textarea>{MARKUP}")
        self.click("Save")
        self.sees("#editor-notice", "Saved")
        self.assertEqual(self.stored(f"{MARKUP}/../key").decode(), f"</textarea>{MARKUP}")

        self.visit("keys")
        self.open_key(f"{MARKUP}/../key")
        self.assertEqual(self.find("#value").get_property("value"), f"</textarea>{MARKUP}")
        self.fill("#prefix", Keys.ENTER)
        self.click("Get a receipt")
        receipt = self.downloaded("key.receipt")
        self.look("keys")

        self.publish()
        self.click("Ledger")
        self.find("#receipt-file").send_keys(str(receipt))
        self.sees("#verdict", "Verified.")
        self.sees("#verdict", json.dumps(f"</textarea>{MARKUP}"))
        self.sees("#entries", "orders order ")
        self.sees("#ledger-head", self.http("GET", "/v1/ledger").json["checkpoint"]["root"])
        self.look("ledger")
        self.assertEqual(self.browser.find_elements(By.CSS_SELECTOR, "main img"), [])

        forged = receipt.read_text().replace('"principal":"root"', '"principal":"ann"')
        self.script("arguments[0].value = arguments[1]", self.find("#receipt"), forged)
        self.click("Check")
        self.sees("#verdict", "Not verified.")

    def test_an_edit_keeps_every_byte_and_the_lease_and_yields_to_another_writer(self):
        lease = self.dev.ask("lease", "grant", "600")["id"]
        self.visit("keys")
        for key, shown, value in [
            (b"..", "..", "\ufeffcafé\r\n\\x41".encode()),
            (b"\xff\\\n", r"\xff\\\x0a", bytes(range(256))),
        ]:
            self.http("PUT", f"/v1/kv/{quote(key)}?lease={lease}", value)
            self.open_key(shown)
            self.find("#value").send_keys(r"\x00")
            self.click("Save")
            self.sees("#editor-notice", "Saved")
            got = self.http("GET", f"/v1/kv/{quote(key)}")
            self.assertEqual((got.body, got.headers["splitbft-lease"]), (value + b"\0", lease))

        self.http("PUT", f"/v1/kv/{quote(key)}", "theirs")
        self.fill("#value", "mine")
        self.click("Delete")
        self.look("confirmation")
        self.click("Delete")
        self.sees("#editor-notice", "Not deleted.")
        self.click("Save")
        self.sees("#editor-notice", "after you read it")
        self.sees("#editor-notice", "Not saved.")
        self.look("conflict")
        self.assertEqual(self.stored(key), b"theirs")
        self.click("Save mine anyway")
        self.sees("#editor-notice", "Saved")
        self.assertEqual(self.stored(key), b"mine")

        largest, file = os.urandom(3 << 19), self.folder / "value"
        for content, said in ((largest + b"!", "at most 1.5 MiB"), (largest, "Not saved yet")):
            file.write_bytes(content)
            self.find("#value-file").send_keys(str(file))
            self.sees("#editor-notice", said)
        self.click("Save")
        self.sees("#editor-notice", "Saved")
        self.look("large")
        self.visit("keys")
        self.open_key(shown)
        self.click("Download")
        self.assertTrue(self.stored(key) == self.downloaded("value.bin").read_bytes() == largest)

    def test_the_keyboard_alone_pages_edits_and_deletes(self):
        puts = [{"put": {"key": f"jobs/{number:02}", "value": "old"}} for number in range(53)]
        self.http("POST", "/v1/txn", {"success": puts})
        self.visit("overview")
        self.tab_to("Keys")
        self.press(Keys.ENTER)
        self.tab_to("Prefix")
        self.press("jobs/", Keys.ENTER)
        self.sees("#list-summary", "Keys 1 to 50,")
        self.tab_to("Next")
        self.press(Keys.ENTER)
        self.sees("#list-summary", "Keys 51 to 53,")
        self.press(Keys.DOWN, Keys.ENTER)
        self.sees("#editor", "Edit a key")
        self.tab_to("Value")
        self.press(Keys.END, " and new", Keys.TAB, Keys.TAB, Keys.ENTER)
        self.sees("#editor-notice", "Saved")
        self.assertEqual(self.stored("jobs/51"), b"old and new")

        self.tab_to("Delete")
        self.press(Keys.ENTER, Keys.ESCAPE)
        self.assertEqual(self.stored("jobs/51"), b"old and new")
        self.press(Keys.ENTER, Keys.TAB, Keys.ENTER)
        self.sees("#editor-notice", "Deleted")
        self.http("GET", "/v1/kv/jobs/51", status=404)

    def test_a_gateway_with_users_asks_for_credentials_and_is_missed_when_it_stops(self):
        self.splitbft("principal add alice --no-key --read alice/")
        self.splitbft("put alice/note hello")
        token = self.splitbft("gateway token alice --users users.toml").stdout.strip()
        other = self.splitbft("gateway token bob --users users.toml").stdout.strip()
        self.splitbft("gateway password alice --users users.toml", stdin="hunter2")
        url, gateway = self.start_gateway(self.stack, f"--users={self.folder}/users.toml")

        self.visit("keys", url)
        self.sees("#sign-in", "Sign in")
        self.fill("#token", "wrong" + Keys.ENTER)
        self.sees("#sign-in-notice", "The token is unknown")
        self.look("sign-in")
        self.fill("#token", f" {token} {Keys.ENTER}")
        self.sees("#list-notice", "Try a prefix that you may read")
        self.open_key("alice/note")
        self.click("Save")
        self.sees("#editor-notice", "Not saved.")
        kept = "return [location.href, document.cookie, localStorage.length, sessionStorage.length]"
        self.assertEqual(self.script(kept), [f"{url}/ui#keys", "", 0, 0])

        self.click("Sign out")
        self.sees("#sign-in", "Sign in")
        self.fill("#user", "alice")
        self.fill("#password", "hunter2" + Keys.ENTER)
        self.sees("#protection", "No hardware protection")
        self.open_key("alice/note")
        self.click("Overview")
        with ExitStack() as pause:
            gateway.process.send_signal(signal.SIGSTOP)
            pause.callback(gateway.process.send_signal, signal.SIGCONT)
            self.sees("#health", "The gateway does not answer")
            self.look("no-gateway")
        self.sees("#health", "Healthy.")
        self.splitbft("gateway forget alice --users users.toml")
        self.sees("#sign-in-notice", "Your sign-in has ended")

        holds_note = "return [...document.querySelectorAll('textarea')].some(it => it.value)"
        self.assertTrue(self.script(holds_note))
        self.fill("#token", other + Keys.ENTER)
        eventually("the page has forgotten the note", lambda: not self.script(holds_note))

    def test_the_ledger_is_shown_a_thousand_leaves_at_a_time(self):
        for _ in range(1001):
            self.http("PUT", "/v1/kv/leaf", "v")
        size = self.dev.ask("ledger", "checkpoint", self.folder / "head")["checkpoint"]["size"]
        newest = f"Leaves {size - 1000} to {size - 1:,},"
        self.visit("ledger")
        self.sees("#leaves", newest)
        self.click("Earlier")
        self.sees("#leaves", "Leaves 0 to 999,")
        self.click("Later")
        self.sees("#leaves", newest)

    def test_a_hidden_tab_asks_nothing(self):
        url, gateway = self.start_gateway(self.stack, "--log-level=debug")

        def polls():
            return sum("/v1/status" in line for line in gateway.lines())

        self.visit("overview", url)
        self.sees("#figures", "Replica ")
        hidden = self.browser.current_window_handle
        self.browser.switch_to.new_window("tab")
        self.browser.get(f"{self.url}/ui")
        # A visible page is the clock. One poll may have been under way.
        asked = "return performance.getEntriesByName(location.origin + '/v1/status').length"
        before = polls()
        eventually("the other tab has polled", lambda: self.script(asked) >= 4)
        self.assertLessEqual(polls(), before + 1)
        self.browser.close()
        self.browser.switch_to.window(hidden)
        eventually("it asks again", lambda: polls() > before + 1)

    def test_a_quantile_is_of_the_requests_between_two_readings(self):
        def metrics(*counts):
            name = "splitbft_gateway_request_duration_seconds_bucket"
            return "\n".join(
                f'{name}{{le="{bound}",protocol="{protocol}"}} {count}'
                for protocol in ("http", "grpc")
                for bound, count in zip(("1.0", "3.0", "+Inf"), counts, strict=True)
            )

        self.visit("overview")
        source = """return import("/ui/traffic.js").then(({parse, quantile}) =>
            [0.25, 0.7, 0.99].map((it) => quantile(...[...arguments].map(parse), it)))"""
        before = metrics(70, 70, 70)
        self.assertEqual(self.script(source, before, metrics(75, 79, 80)), [0.5, 2, 3])
        self.assertEqual(self.script(source, before, before), [None] * 3)

    def load(self, stop):
        for number in itertools.count():
            if stop.wait(0.02 + 0.02 * (number // 100 % 3)):
                return
            self.http("PUT", "/v1/kv/load", "v")

    def figure(self, name):
        lines = self.find("#figures").text.splitlines()
        return dict(zip(lines[::2], lines[1::2], strict=True)).get(name)

    def test_z_the_overview_follows_load_a_new_primary_and_an_outage(self):
        """It comes last, since it ends the cluster."""
        self.visit("overview")
        self.sees("#health", "Healthy. 5 of 5")
        stop = Event()
        with ThreadPoolExecutor() as pool:
            load = pool.submit(self.load, stop)
            try:
                legends = """return [...document.querySelectorAll(".legend :first-child strong")]
                    .map((it) => parseFloat(it.textContent) > 0)"""
                eventually("each chart shows it", lambda: self.script(legends) == [True] * 3)
                if os.environ.get("SCREENSHOTS"):
                    # The pictures want some history.
                    time.sleep(45)
                self.look("overview")
            finally:
                stop.set()
        load.result()
        for view, text in (("Diversity", "through LLVM"), ("Replicas", "assemblyscript")):
            self.click(view)
            self.sees(f"#view-{view.lower()}", text)
            self.sees("#protection", "No hardware protection")
            self.look(view.lower())

        self.click("Overview")
        pids = {it["pid"]: f"Replica {it['id']}" for it in self.dev.ask("status")["replicas"]}
        old = eventually("there is a primary", self.primary)
        eventually("it is shown", lambda: self.figure("Primary") == pids[old])
        view = int(self.figure("View"))
        os.kill(old, signal.SIGKILL)
        self.splitbft("put after-the-kill v --timeout 90")
        new = eventually("there is another", self.primary)
        eventually("that is shown", lambda: self.figure("Primary") == pids[new] != pids[old])
        self.assertGreater(int(self.figure("View")), view)
        self.sees("#health", "Degraded. 4 of 5")
        self.look("degraded")

        os.kill(new, signal.SIGKILL)
        self.sees("#health", "Unavailable.")
        self.sees("#protection", "No hardware protection")
        self.click("Replicas")
        self.look("unavailable")
