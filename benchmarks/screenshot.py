"""Makes docs/screenshot.png from the demo's portraits: `python -m benchmarks.screenshot`."""

import shutil
import sys
import tempfile
from io import BytesIO
from pathlib import Path

from PIL import Image

from streamfaces import Recognizer
from streamfaces.demo import ENROLLED, portrait, scene
from tests.support.browser import chromium, viewing
from tests.support.servers import MjpegServer

TARGET = Path(__file__).parents[1] / "docs" / "screenshot.png"
FRAME = 50
STEP = 5  # grey levels


def screenshot() -> bytes:
    program = shutil.which("chromium") or sys.exit("The screenshot needs the program chromium on PATH.")
    still = list(scene())[FRAME]
    with tempfile.TemporaryDirectory() as folder, MjpegServer([still]) as camera, chromium(program) as browser:
        recognizer = Recognizer.create()
        recognizer.enroll(ENROLLED, portrait("collins"))
        recognizer.save(model := Path(folder) / "home.h5")
        with viewing("watch", model, camera.url, "--no-learn") as link:
            tab = browser.new_page(viewport={"width": 1080, "height": 720})
            tab.goto(link)
            tab.locator("#present .unknown button").click()
            tab.locator("#name").fill("Grace Hopper")
            tab.wait_for_timeout(5200)
            return tab.screenshot(full_page=True)


if __name__ == "__main__":
    picture = Image.open(BytesIO(screenshot())).convert("RGB")
    # Fewer levels keep the file small. A palette of 256 colours would leave bands in the faces.
    picture.point(lambda level: round(level / STEP) * STEP).save(TARGET, optimize=True)
    print(f"{TARGET}: {TARGET.stat().st_size // 1000} kB")
