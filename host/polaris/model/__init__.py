"""A model on a device: calling it, its state, its report, and data sets."""

from polaris.model.arguments import stored_form
from polaris.model.dataset import map_model
from polaris.model.model import Model
from polaris.model.report import LayerReport, Report

__all__ = ["LayerReport", "Model", "Report", "map_model", "stored_form"]
