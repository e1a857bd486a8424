from pathlib import Path

import numpy as np
import pytest

from streamfaces.live.lettering import lettering, stamp


@pytest.mark.skipif(not any(Path("/usr/share/fonts").rglob("DejaVuSans.ttf")), reason="needs the DejaVu fonts")
@pytest.mark.parametrize("around", ["{}", "Ada {} \U0010fffd"])
def test_a_script_that_opencv_lacks_is_drawn_in_a_font_of_the_system(around):
    """Two names of one length would both be a row of question marks."""
    nino, gela = (lettering(around.format(name), 20) for name in ("ნინო", "გელა"))
    assert nino.max() > 200 and not np.array_equal(nino, gela)


@pytest.mark.parametrize("text", ["", "Zoë", "\u200b", "e\u0301 😀\ufe0f", "ليلى 李明", "W" * 200])
def test_any_text_can_be_stamped_at_the_edge(text):
    image = np.zeros((30, 40, 3), np.uint8)
    stamp(image, lettering(text, 20), 10, 10, (255, 255, 255))
    assert not image[:10].any() and (image.any() or text in ("", "\u200b"))
