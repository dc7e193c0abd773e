import io

import numpy as np
import pytest
from PIL import Image

from e2vid.viewer.screen import Picture


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (693, 390), (100, 57)])
def test_lone_events_show_at_any_size(width, height):
    events = np.zeros((720, 1280), np.uint8)
    events[1, 1], events[-1, -1] = 1, 2
    encoded = Picture(events, np.full_like(events, 77), 0).for_page(width)
    drawn, image = (np.array(Image.open(io.BytesIO(data))) for data in encoded)
    assert drawn.shape == image.shape == (height, width) and (image == 77).all()
    assert drawn[drawn > 0].tolist() == [1, 2] and drawn[-1, -1] == 2
