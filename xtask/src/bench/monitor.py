"""agent-teams' side of `cargo xtask bench monitor`: `monitor.py JOB MEMBERS` prints one figure."""

import asyncio
import importlib
import sys
import time

ROUNDS = 10


async def measure(job: str, count: int) -> float:
    """The milliseconds of one check."""
    health = importlib.import_module("agent_teams.health")
    all_stale = job == "check-all-stale"
    monitor = health.HealthMonitor(health.HealthConfig(stale_threshold=0.002 if all_stale else 90))
    for number in range(count):
        monitor.register(f"member-{number}")
    await asyncio.sleep(0.005)

    rounds = 1 if all_stale else ROUNDS
    start = time.perf_counter()
    for _ in range(rounds):
        assert len(await monitor.check_once()) == (count if all_stale else 0)
    return (time.perf_counter() - start) * 1e3 / rounds


print(asyncio.run(measure(sys.argv[1], int(sys.argv[2]))))
