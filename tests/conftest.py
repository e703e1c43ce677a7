import logging
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tfga_nb import TFGANet, calibrate
from tfga_nb.cli.main import main
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import load_speech


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("TFGA_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real speech and EEG: set TFGA_TEST_DATA (see docs/development.md)")
    return Path(folder)


@pytest.fixture(scope="session")
def real_speech(real_data):
    return load_speech(real_data / "speech" / "test")


@pytest.fixture(scope="session")
def speech():
    return load_speech()


@pytest.fixture(scope="session")
def demo_model():
    return TFGANet.from_pretrained("demo")


@pytest.fixture
def tfga(monkeypatch, capsys):
    """Run the command line in this process. `error` is the line that it exits with, or None on success."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tfga", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        logging.getLogger("tfga_nb").handlers.clear()
        printed = capsys.readouterr()
        return SimpleNamespace(error=stop.value.code or None, out=printed.out, notes=printed.err)

    return run


@pytest.fixture(scope="session")
def listening(speech):
    """Five minutes of one listener, who switches now and then."""
    return list(simulate_trials(speech, tracking=0.6, listeners=1, trials=5, seconds=60, switch_every=18, seed=1))


@pytest.fixture(scope="session")
def decoder(listening):
    return calibrate(listening[:4])


@pytest.fixture(scope="session")
def switching(listening):
    """A trial that `decoder` has not seen."""
    return listening[4]
