"""Parses a project's YAML. A file that does not parse holds nothing."""

from functools import lru_cache
from typing import Any

import yaml


@lru_cache(maxsize=256)
def parsed_yaml(text: str) -> Any:
    try:
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (yaml.YAMLError, ValueError, RecursionError):
        return None
