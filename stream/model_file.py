"""Saved models."""

from oddflow.model import Model
from oddflow.settings import Settings


def open_model(settings: Settings) -> Model:
    """Return the model that the settings call for."""
    return Model(settings)
