"""Parses a project's YAML. A file that does not parse holds nothing."""

from functools import lru_cache
from typing import Any

import yaml


@lru_cache(maxsize=256)
def parsed_yaml(text: str) -> Any:
    try:
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    # A value that does not fit its tag, as in `!!bool 1`, raises one of the plain errors.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):
        return None
