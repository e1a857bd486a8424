"""How the rows of a dataset hold pictures."""

import math
from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import h5py
import numpy as np

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.system.hdf5 import text_attribute

MIN_SIDE = 8
MIN_OBLONG_PIXELS = 24 * 24  # shorter flat rows that are not square are feature vectors
CHANNELS = (1, 3, 4)
SNIFFED_ROWS = 4
SNIFFED_BYTES = 32
CLEAR_LEAD = 0.85  # how much smoother than the next one a guessed shape must make the pictures


class Array(Protocol):
    """An HDF5 dataset, or what stands in for one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    @property
    def chunks(self) -> tuple[int, ...] | None: ...

    @property
    def compression(self) -> str | None: ...

    @property
    def attrs(self) -> Mapping[str, Any]: ...

    def __getitem__(self, index: Any) -> np.ndarray: ...


@dataclass(frozen=True)
class Layout:
    """A row reshaped to (height, width, channels), or with channels first if `planar`."""

    height: int
    width: int
    channels: int = 1
    planar: bool = False
    bgr: bool = False
    transposed: bool = False

    @property
    def picture_shape(self) -> tuple[int, ...]:
        size = (self.width, self.height) if self.transposed else (self.height, self.width)
        return size if self.channels == 1 else (*size, 3)

    def view(self, rows: np.ndarray) -> np.ndarray:
        """The rows as (n, height, width, channels), without a copy."""
        if self.planar:
            return rows.reshape(-1, self.channels, self.height, self.width).transpose(0, 2, 3, 1)
        return rows.reshape(-1, self.height, self.width, self.channels)

    def arrange(self, rows: np.ndarray) -> np.ndarray:
        """uint8 rows as contiguous grey (n, H, W) or BGR (n, H, W, 3) pictures."""
        view = self.view(rows).swapaxes(1, 2) if self.transposed else self.view(rows)
        if self.channels == 1:
            return np.ascontiguousarray(view[..., 0])
        if self.planar or self.transposed or not len(view):
            return np.stack([view[..., channel] for channel in ((0, 1, 2) if self.bgr else (2, 1, 0))], axis=-1)
        if self.bgr and self.channels == 3:
            return view
        conversion = cv2.COLOR_BGRA2BGR if self.bgr else cv2.COLOR_RGBA2BGR
        return cv2.cvtColor(view.reshape(-1, self.width, self.channels), conversion).reshape(-1, *self.picture_shape)


def layout_name(dataset: Array) -> str | None:
    """How a dataset would hold pictures, in words, or None if it cannot."""
    shape: tuple[int, ...] = dataset.shape or ()
    if _is_encoded(dataset):
        return "encoded pictures"
    if dataset.dtype.kind not in "uif":
        return None
    if len(shape) == 2 and (shape[1] > limits.MAX_ROW_BYTES or _declared_shape(dataset) or _flat_layouts(shape[1])):
        return "flat rows"
    layout = _shaped_layout(shape[1:])
    if layout is None:
        return None
    return "grey pictures" if len(shape) == 3 else "channels first" if layout.planar else "channels last"


def find_layout(dataset: Array, sample: np.ndarray | None, name: str) -> Layout:
    """The layout of numeric rows. `sample` holds some of them as uint8, and is needed for flat rows."""
    shape = dataset.shape
    if len(shape) == 3 and shape[0] == shape[1] and shape[2] > 3 * shape[1]:
        raise SourceError(
            f"{name}: its shape {shape} seems to have the pictures along the last axis. "
            "Write them along the first, as (N, height, width)."
        )
    layout = _shaped_layout(shape[1:]) or _declared_shape(dataset)
    if layout is None:
        assert sample is not None
        layout = _smoothest_layout(sample, name)
    order = text_attribute(dataset, "channel_order", "color_order", "colour_order", "color_space") or ""
    # MATLAB writes its arrays with the axes reversed.
    transposed = "MATLAB_class" in dataset.attrs
    return replace(layout, bgr=order.upper().startswith("BGR"), transposed=transposed)


def row_bytes(dataset: Array) -> int:
    return int(math.prod(dataset.shape[1:]) * dataset.dtype.itemsize)


def chunk_bytes(dataset: Array) -> int:
    return int(math.prod(dataset.chunks or (0,)) * dataset.dtype.itemsize)


def _is_encoded(dataset: Array) -> bool:
    dtype, rank = dataset.dtype, len(dataset.shape or ())
    if rank == 1 and h5py.check_vlen_dtype(dtype) in (np.uint8, np.int8):
        return True
    padded = (rank == 1 and dtype.kind in "SV" and not dtype.names) or (rank == 2 and dtype == np.uint8)
    if not padded or not 2 * SNIFFED_BYTES <= row_bytes(dataset) <= limits.MAX_ROW_BYTES:
        return False
    if chunk_bytes(dataset) > limits.MAX_CHUNK_BYTES:
        return False
    try:
        rows = dataset[:SNIFFED_ROWS, :SNIFFED_BYTES] if rank == 2 else dataset[:SNIFFED_ROWS]
    except OSError:  # damage is reported when its rows are asked for
        return False
    from streamfaces.sources.decoding import picture_format

    kinds = [picture_format(rows[row : row + 1].tobytes()) for row in range(len(rows))]
    # Two grey pixels can spell the signature of PPM by chance, but hardly in every row.
    return any(kind not in (None, "PPM") for kind in kinds) or (bool(kinds) and all(kinds))


def _shaped_layout(shape: tuple[int, ...]) -> Layout | None:
    if len(shape) == 2 and min(shape) >= MIN_SIDE:
        return Layout(shape[0], shape[1])
    if len(shape) == 3 and shape[2] in CHANNELS and min(shape[:2]) >= MIN_SIDE:
        return Layout(shape[0], shape[1], shape[2])
    if len(shape) == 3 and shape[0] in CHANNELS and min(shape[1:]) >= MIN_SIDE:
        return Layout(shape[1], shape[2], shape[0], planar=True)
    return None


def _declared_shape(dataset: Array) -> Layout | None:
    attrs = dataset.attrs
    candidates: list[Any] = [attrs.get("image_shape"), attrs.get("shape"), (attrs.get("height"), attrs.get("width"))]
    for declared in candidates:
        shape = np.ravel(declared)
        if shape.dtype.kind in "ui" and math.prod(shape.tolist()) == dataset.shape[1]:
            return _shaped_layout(tuple(shape.tolist()))
    return None


def _flat_layouts(size: int) -> list[Layout]:
    """Every way for `size` values to be a picture at most twice as long as it is wide."""
    layouts = []
    for channels, planar in ((1, False), (3, False), (3, True)):
        pixels, rest = divmod(size, channels)
        if rest or not 0 < pixels <= limits.MAX_FRAME_PIXELS:
            continue
        for width in range(max(MIN_SIDE, math.isqrt(pixels // 2)), math.isqrt(2 * pixels) + 1):
            if pixels == width * width or (pixels % width == 0 and pixels >= MIN_OBLONG_PIXELS):
                layouts.append(Layout(pixels // width, width, channels, planar))
    return layouts


def _smoothest_layout(sample: np.ndarray, name: str) -> Layout:
    """Only the true shape puts like pixels beside and below each other, and like colours behind."""
    values = sample[:: max(1, sample.size // 2**18)].astype(np.int16)
    layouts = _flat_layouts(values.shape[1])

    def roughness(layout: Layout) -> float:
        pictures = layout.view(values)
        return sum(float(np.abs(np.diff(pictures, axis=axis)).mean()) for axis in (1, 2))

    scores = {layout: roughness(layout) for layout in layouts}
    least = min(scores.values())
    close = [layout for layout in layouts if CLEAR_LEAD * scores[layout] <= least]
    # Three colour planes, one below the other, are as smooth as one tall grey picture.
    close = [
        layout
        for layout in close
        if not any(_is_misreading(layout, other, values) for other in close if other is not layout)
    ]
    squares = [layout for layout in close if layout.height == layout.width]
    if len(close) == 1 or squares:
        return min(squares or close, key=scores.__getitem__)
    raise SourceError(
        f"{name}: cannot tell the shape of the pictures in rows of {values.shape[1]} values. Store them as "
        "(N, height, width), or give an HDF5 dataset an attribute `image_shape`, as in "
        "file[name].attrs['image_shape'] = (height, width)."
    )


def _is_misreading(layout: Layout, other: Layout, values: np.ndarray) -> bool:
    """Of a grey and a planar reading of one width, the planar one is right if its planes look alike."""
    if layout.width != other.width or {(x.channels, x.planar) for x in (layout, other)} != {
        (1, False),
        (3, True),
    }:
        return False
    planes = values.reshape(len(values), 3, -1).astype(np.float32)
    planes -= planes.mean(axis=2, keepdims=True)
    alike = float((planes[:, 0] * planes[:, 1]).sum()) > 0.7 * float((planes[:, :2] ** 2).sum()) / 2
    return layout.planar != alike
