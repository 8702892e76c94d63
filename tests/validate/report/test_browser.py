import html
import json
import re
import shutil
import subprocess

import pytest

# The report allows no script, so a page around it does the measuring.
FRAMES = """<!DOCTYPE html><pre id="found"></pre>
<iframe src="REPORT" width="380"></iframe><iframe src="REPORT" width="1400"></iframe>
<script>
onload = () => found.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const box = selector => page.querySelector(selector).getBoundingClientRect();
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    drawn: all("img").map(image => image.naturalWidth > 0),
    clipped: all("td, th, dd, h1, h2, h3, p").filter(part => part.scrollWidth > part.clientWidth + 1).length,
    scrolling: all(".scroll").filter(part => part.scrollWidth > part.clientWidth + 1).length,
    dead_links: all("a").filter(link => !page.getElementById(link.hash.slice(1))).length,
    requests: frame.contentWindow.performance.getEntriesByType("resource").length,
    contents_beside: box("nav").left >= 0 && box("nav").right <= box("main").left,
    verdict: page.querySelector("header .verdict").textContent,
  };
}));
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_page_works_offline_in_a_narrow_and_a_wide_window(shipped_report, shipped_results, tmp_path):
    (page := tmp_path / "frames.html").write_text(FRAMES.replace("REPORT", (shipped_report / "report.html").as_uri()))
    offline = "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"
    options = "--headless", "--no-sandbox", "--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"
    command = ["chromium", *options, *offline, "--dump-dom", page.as_uri()]
    dump = subprocess.run(command, capture_output=True, check=True, text=True, timeout=120).stdout
    narrow, wide = json.loads(html.unescape(re.search('id="found">(.*?)</pre>', dump)[1]))
    drawn = [True] * len(list(shipped_report.glob("figures/*.svg")))
    sound = {"overflow": 0, "clipped": 0, "dead_links": 0, "requests": 0, "verdict": shipped_results.verdict}
    assert drawn
    assert narrow.pop("scrolling") > wide.pop("scrolling") == 0
    assert narrow == sound | {"drawn": drawn, "contents_beside": False}
    assert wide == sound | {"drawn": drawn, "contents_beside": True}
