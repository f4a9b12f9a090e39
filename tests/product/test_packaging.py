"""What a wheel holds, and what the package exports."""

import configparser

from places import CHECKOUT

import simulator


def test_every_package_is_listed_for_the_wheel():
    settings = configparser.ConfigParser()
    settings.read(CHECKOUT / "setup.cfg", encoding="utf-8")
    found = {
        ".".join(f.parent.relative_to(CHECKOUT).parts)
        for f in CHECKOUT.glob("simulator/**/__init__.py")
    }
    assert set(settings["options"]["packages"].split()) == found | {"simulator.examples"}


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(simulator, name).__doc__ for name in simulator.__all__)
    assert set(simulator._HOMES) < set(simulator.__all__)
