"""A trained network as plain arrays, so that flying it takes no learning framework."""

import os
import zipfile
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skyshoal import ScenarioError
from skyshoal.errors import suggest
from skyshoal_learn.truth import Floats

_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "tanh": np.tanh,
    "relu": lambda values: np.maximum(values, 0),
}


class Policy:
    """Fully connected layers, with the activation between them. Its output is cut to -1 to 1."""

    def __init__(
        self, layers: Sequence[tuple[ArrayLike, ArrayLike]], activation: str = "tanh"
    ) -> None:
        """A layer is weights of shape (outputs, inputs), as PyTorch keeps them, and biases."""
        if activation not in _ACTIVATIONS:
            raise ValueError(f"no activation {activation!r}. {suggest(activation, _ACTIVATIONS)}")
        self.activation = activation
        self.layers = [(np.array(w, np.float32), np.array(b, np.float32)) for w, b in layers]
        if not self.layers or any(w.ndim != 2 or b.shape != w.shape[:1] for w, b in self.layers):
            raise ValueError("each layer must be weights (outputs, inputs) and biases (outputs,)")
        if any(len(one) != after.shape[1] for (one, _), (after, _) in pairwise(self.layers)):
            raise ValueError("each layer must have as many inputs as the one before has outputs")
        if not all(np.isfinite(array).all() for layer in self.layers for array in layer):
            raise ValueError("some weights are not finite")
        self.inputs, self.outputs = self.layers[0][0].shape[1], len(self.layers[-1][1])

    def __call__(self, observations: ArrayLike) -> Floats:
        """An action for each observation along the last axis."""
        values = np.asarray(observations, float)
        for index, (weights, biases) in enumerate(self.layers):
            values = _ACTIVATIONS[self.activation](values) if index else values
            # Unlike `@`, this sums in one order for any number of rows, so a row is as it is alone.
            values = np.einsum("...i,oi->...o", values, weights.astype(float)) + biases
        actions: Floats = np.clip(values, -1, 1)
        return actions

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays: dict[str, Any] = {"activation": self.activation}
        for index, layer in enumerate(self.layers):
            arrays[f"weights_{index}"], arrays[f"biases_{index}"] = layer
        with open(path, "wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Policy":
        """Reads numbers alone, so a stranger's file can run no code."""
        try:
            with np.load(path) as file:
                count = max(1, len(file) // 2)
                layers = [(file[f"weights_{n}"], file[f"biases_{n}"]) for n in range(count)]
                return cls(layers, str(file["activation"]))
        except OSError as error:
            raise ScenarioError(f"{path}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise ScenarioError(
                f"{path}: not a policy. Write one with `Policy(layers).save(path)`."
            ) from None
