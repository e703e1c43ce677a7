"""Hand the requirements in settings.ini to setuptools."""

from configparser import ConfigParser

from setuptools import setup

settings = ConfigParser(default_section="none")
settings.read("settings.ini", encoding="utf-8")
setup(
    install_requires=settings["DEFAULT"]["requirements"].strip().splitlines(),
    extras_require={name: lines.strip().splitlines() for name, lines in settings["extras"].items()},
)
