"""A fitted model as the first step of a scikit-learn pipeline."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions

from streamfaces.errors import SourceError
from streamfaces.faces.extractor import NoUsableFace
from streamfaces.fitting.projection import Projection, check_can_project
from streamfaces.fitting.rows import RowMaker
from streamfaces.model.storage.file import load_model
from streamfaces.sources.arrays import checked_picture
from streamfaces.sources.pictures import read_picture
from streamfaces.sources.pixels import OVERSHOOT, to_uint8
from streamfaces.system.files import with_home
from streamfaces.system.process_settings import single_threaded


class FaceTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turns each picture into the coefficients of its face, as `streamfaces transform` does.

    `fit` only loads the model's basis, and none of its people. `X` holds pictures of any sizes: paths, grey or BGR
    arrays, or flat rows of square grey pictures. Whole numbers run from 0 to 255, and floats to 1 or to 255.
    Of several faces, the one that is clearly the largest and most central counts.

    Args:
        model: The path of a model.
        ica: Gives the independent components in place of the principal ones.
        cropped: Whether each picture is one cut-out face. By default, those of up to 128 pixels are.
        no_face: For a picture without a usable face, "error" raises ValueError and "nan" gives a row of NaN.
    """

    _parameter_constraints: ClassVar[dict] = {
        "model": [str, os.PathLike],
        "ica": ["boolean"],
        "cropped": ["boolean", None],
        "no_face": [StrOptions({"error", "nan"})],
    }

    def __init__(
        self, model: str | os.PathLike[str], *, ica: bool = False, cropped: bool | None = None, no_face: str = "error"
    ) -> None:
        self.model = model
        self.ica = ica
        self.cropped = cropped
        self.no_face = no_face

    def fit(self, X: Any = None, y: Any = None) -> Self:
        self._validate_params()
        model = load_model(Path(with_home(self.model)))
        check_can_project(model, self.model, self.ica)
        self.settings_, self.projection_ = model.settings, Projection.of(model, self.ica)
        self._n_features_out = self.n_components_ = self.projection_.columns.shape[1]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """(pictures, components) in float32. A row depends on its own picture only."""
        if not hasattr(self, "projection_"):
            self.fit()
        row_maker, rows = RowMaker(self.settings_, self.cropped, typical=None), []
        with single_threaded():
            for number, picture in enumerate(_pictures(X)):
                try:
                    rows.append(self.projection_(row_maker.of_subject(picture)))
                except NoUsableFace as reason:
                    if self.no_face == "error":
                        raise ValueError(
                            f"Picture {number} of X: {reason}. Pass cropped=True if each picture is one cut-out "
                            "face, or no_face='nan' to go on."
                        ) from None
                    rows.append(np.full(self.n_components_, np.nan))
        return np.array(rows, np.float32).reshape(-1, self.n_components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _pictures(X: Any) -> Iterator[np.ndarray]:
    if isinstance(X, str | os.PathLike):
        raise ValueError("X must hold several pictures. Put a single path into a list.")
    for number, item in enumerate(X.to_numpy() if hasattr(X, "to_numpy") else X):
        if isinstance(item, np.ndarray) and item.shape == (1,):  # a table's column of paths
            item = item[0]
        try:
            if isinstance(item, str | os.PathLike):
                yield read_picture(Path(item))
            else:
                yield checked_picture(_as_uint8(_unflattened(np.asarray(item))), f"Item {number} of X")
        except SourceError as error:
            raise ValueError(str(error)) from None


def _unflattened(values: np.ndarray) -> np.ndarray:
    side = math.isqrt(values.size)
    return values.reshape(side, side) if values.shape == (side * side,) else values


def _as_uint8(values: np.ndarray) -> np.ndarray:
    """Values that fit no range stay as they are, and are refused as a picture."""
    if values.dtype.kind in "uif" and values.size:
        for white in (1, 255) if values.dtype.kind == "f" else (255,):
            if values.min() >= -OVERSHOOT * white and values.max() <= (1 + OVERSHOOT) * white:
                return to_uint8(values, (0, white))
    return values
