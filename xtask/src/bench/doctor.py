"""Runs pocketpaw's ten local startup checks once, as a process of its own would."""

from pocketpaw.health.checks import STARTUP_CHECKS

# The update check goes online.
results = [check() for check in STARTUP_CHECKS if check.__name__ != "check_version_update"]
if len(results) != 10:
    raise SystemExit(f"{len(results)} checks ran, not 10")
