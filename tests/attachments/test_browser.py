"""In Chromium: pictures are previewed, everything else is downloaded, and nothing that was uploaded runs."""

import pytest

from maestro_queues.client import Client
from tests.attachments.project import PNG, served

SCRIPT = b"localStorage.setItem('ran', 'yes')"
PAGE = b"<html><body><script>%s</script>" % SCRIPT
GIF = bytes.fromhex("47494638396101000100800000000000ffffff21f90401000000002c00000000010001000002024401003b")
PICTURES = {"scan.png": PNG, "SCAN 2.JPG": PNG, "dot.gif": GIF, "both.gif": GIF + PAGE}
DOWNLOADS = {
    "page.html": PAGE,
    "drawing.svg": b"<svg xmlns='http://www.w3.org/2000/svg'><script>%s</script></svg>" % SCRIPT,
    "code.js": SCRIPT,
    "fake.png": PAGE,
    "fatura nº 1; ação 100%.pdf": b"%PDF-1.4",
    "empty.txt": b"",
}
MARKUP = "\"><img src=x onerror='localStorage.ran=1'>.png"


def test_previews_and_downloads(browser, tmp_path):
    with served(tmp_path) as site, Client(site.url, site.token()) as client, browser.new_context() as context:
        item = client.add("next", {}, reference="a", attachments=PICTURES | DOWNLOADS | {MARKUP: PNG})
        page = context.new_page()
        page.goto(site.url)
        page.get_by_label("Token").fill(site.token("viewer"))
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_load_state()
        page.goto(address := f"{site.url}/items/{item['id']}")
        card = page.get_by_label("Attachments")
        for name in (*PICTURES, MARKUP):
            preview = card.get_by_alt_text(f"Preview of {name}", exact=True)
            preview.scroll_into_view_if_needed()
            assert preview.evaluate("image => image.decode().then(() => image.naturalWidth)") == 1
        for name, content in DOWNLOADS.items():
            with page.expect_download() as download:
                card.get_by_role("link", name=name, exact=True).click()
            assert (download.value.suggested_filename, download.value.path().read_bytes()) == (name, content)
        script = card.get_by_role("link", name="code.js").get_attribute("href")
        with pytest.raises(Exception, match="Failed to load"):
            page.add_script_tag(url=script)
        card.get_by_role("link", name="both.gif").click()
        page.wait_for_url("**/attachments/*")
        assert page.evaluate("[document.contentType, window.origin, document.images[0].naturalWidth]") == [
            "image/gif",
            "null",
            1,
        ]
        page.goto(address)
        assert page.evaluate("localStorage.length") == 0
