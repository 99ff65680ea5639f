import threading
from datetime import datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import stores
from support.weather import T0

from tcops.cycle.forecast import Cycle
from tcops.cycle.station import Station
from tcops.site.build import build_site
from tcops.store import open_store


@pytest.fixture
def visit(browser):
    """Opens a site, and afterwards checks that it raised no error and asked for nothing outside itself."""
    problems, context = [], browser.new_context()

    def opened(root, width=1200, time=None):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on(
            "request",
            lambda request: None if request.url.startswith((root, "data:")) else problems.append(request.url),
        )
        if time:
            page.clock.install(time=time)
        page.goto(f"{root}/index.html")
        page.wait_for_selector("h1")
        return page

    yield opened
    context.close()
    assert not problems


def open_storm(page, name):
    page.get_by_role("link", name=name).first.click()
    page.wait_for_selector("svg.map")


def test_the_slider_and_the_layers_change_the_map(visit, demo):
    page = visit(demo.as_uri())
    assert "SIMULATED" in page.inner_text("#banners")
    assert page.evaluate(
        "Promise.all([...document.images].map((image) => image.decode().then(() => 1)))"
    ) == [1, 1]
    open_storm(page, "BRAVO")

    def drawn(layer):
        return "".join(path.get_attribute("d") for path in page.locator(f"[data-layer={layer}] path").all())

    whole = {layer: drawn(layer) for layer in ("strike", "mean", "circles", "control")}
    page.fill("#lead", "4")
    assert "+24 h" in page.inner_text("output")
    assert all(drawn(layer) not in ("", before) for layer, before in whole.items())
    wide = drawn("strike")
    page.select_option("#radius", "30")
    assert drawn("strike") != wide
    for layer in ("members", "previous", "observed", "places"):
        page.check(f"[name={layer}]")
        assert "L" in drawn(layer)
        page.uncheck(f"[name={layer}]")
        assert not drawn(layer)
    page.get_by_text("Zoom in").click()
    assert page.get_attribute("svg.map", "viewBox").split()[2] == "625"
    page.get_by_role("link", name="Previous run").click()
    page.get_by_role("link", name="There is a newer run").wait_for()


def test_archive_verification_and_health_also_fit_a_phone(visit, demo):
    page = visit(demo.as_uri(), width=375)
    open_storm(page, "ALPHA")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    for name, words in (
        ("Archive", "revision 1"),
        ("Health", "25 of 25 entries"),
        ("Verification", "advisory"),
    ):
        page.get_by_role("link", name=name).click()
        page.get_by_text(words).first.wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.get_by_role("link", name="the 30 days").click()
    assert "SIMULATED" in page.inner_text("ul")


def test_over_http_every_download_works_and_names_stay_text(visit, feb2026):
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=feb2026)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = visit(f"http://127.0.0.1:{server.server_port}")
        open_storm(page, "GEZANI")
        assert "<img src=x onerror=alert(1)>" in page.inner_text("main")
        _, files = stores.latest(feb2026, "barotropic-local")
        assert b",'=1+1," in files["SH212026/places.csv"]
        links = page.locator("a[download]").all()
        assert len(links) == 16
        for link in links:
            with page.expect_download() as download:
                link.click()
            assert Path(download.value.path()).read_bytes() == files[f"SH212026/{link.inner_text()}"]
            page.wait_for_timeout(120)  # Chromium drops downloads that come faster than ten a second
        server.shutdown()


def test_the_overdue_banner_appears_by_itself(visit, feb2026):
    page = visit(feb2026.as_uri(), time="2026-02-08T23:30:00Z")
    assert not page.locator("#overdue").count()
    page.clock.fast_forward("45:00")
    assert "2026-02-09 00:00 UTC" in page.inner_text("#overdue")


def test_the_site_works_from_a_bucket(visit, small, bucket, seaweed):
    seaweed.client.put_bucket_policy(
        Bucket="tcops",
        Policy='{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*", '
        '"Action": "s3:GetObject", "Resource": "arn:aws:s3:::tcops/*"}]}',
    )
    Cycle(Station(small(store=bucket)), T0).run()
    build_site(open_store(bucket), small())
    page = visit(bucket.replace("s3:/", seaweed.url))
    open_storm(page, "YASA")
    assert "180°" in page.text_content("svg.map")


@pytest.mark.parametrize(
    ("known", "heading"), [(True, "No active storms"), (False, "Which storms are active is unknown")]
)
def test_a_quiet_cycle_is_told_from_an_unknown_one(visit, small, tmp_path, known, heading):
    stale = (
        f"NHC  09L IDA       {datetime(2026, 9, 9, 18):%Y%m%d %H%M} "
        "200N 0500W 270 050 0985 1010 0400 33 050\n"
    )
    (tmp_path / "storms").write_text("" if known else stale)
    Cycle(Station(small(storms=tmp_path / "storms")), T0).run()
    build_site(open_store(small().store), small())
    page = visit((tmp_path / "store").as_uri())
    page.screenshot(path=tmp_path / "quiet.png")
    assert (page.inner_text("h1"), "degraded" in page.inner_text("#banners")) == (heading, not known)
