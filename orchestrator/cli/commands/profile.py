"""`build --profile`."""

import json

from ...base.files import state_path, write_file
from ...driver.build.builder import Outcome
from ...driver.build.profile import chrome_trace, critical_path, seconds_by

_MOST_ROWS = 12


def print_profile(outcome: Outcome, build: str) -> None:
    if not outcome.events:
        print("nothing to profile, since no step ran; `orchestrate clean` first to profile a whole build")
        return
    print(f"\n{min(event.start for event in outcome.events) - outcome.started:8.2f} s  planning and checking")
    for title, field in (("by step", "kind"), ("by kernel", "kernel")):
        rows = seconds_by(outcome.events, outcome.steps, field)
        print(f"\n{title}")
        for name, steps, seconds in rows[:_MOST_ROWS]:
            print(f"{seconds:8.2f} s {steps:6} x  {name}")
        if rest := rows[_MOST_ROWS:]:
            print(f"{sum(row[2] for row in rest):8.2f} s {sum(row[1] for row in rest):6} x  {len(rest)} others")
    path = critical_path(outcome.events, outcome.steps)
    print(f"\ncritical path, {sum(event.seconds for event in path):.2f} s")
    for event in path:
        print(f"{event.seconds:8.2f} s  {outcome.steps[event.id].label}")
    trace = state_path(build, "trace.json")
    write_file(trace, json.dumps(chrome_trace(outcome.events, outcome.steps, outcome.started)))
    print(f"\ntrace for Perfetto: {trace}", flush=True)
