"""The libraries of the extra `listen`."""

from importlib import import_module
from typing import Any


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ValueError(f'This needs {name}; install it with pip install ".[listen]" in the checkout.') from error
    except OSError as error:
        raise ValueError(f"{name} cannot start ({error}); on Debian or Ubuntu, install libportaudio2.") from error
