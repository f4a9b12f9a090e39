"""Checks of every engine against exact laws and the noise theory, for `ewasim verify`."""

from simulator.verification.suite import FALSE_ALARM_RATE, Finding, Verification, verify

__all__ = ["FALSE_ALARM_RATE", "Finding", "Verification", "verify"]
