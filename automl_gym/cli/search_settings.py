"""Moved to `experiments`."""

from automl_gym.experiments.search_settings import SearchSettings as SearchSettings
