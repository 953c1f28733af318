"""Where a build's time went."""

from collections import Counter

from ...base.typed_json import Json
from ...model.steps import Event, Step


def seconds_by(events: list[Event], steps: dict[str, Step], field: str) -> list[tuple[str, int, float]]:
    """(name, steps, seconds), the slowest first. `field` is "kind" or "kernel"."""
    seconds: dict[str, float] = {}
    counts: Counter[str] = Counter()
    for event in events:
        step = steps[event.id]
        name = step.kind if field == "kind" else f"{step.target}: {step.kernel or '(library)'}"
        parts = {name: event.seconds - event.waited, "waiting for the warm import": event.waited}
        for part, spent in parts.items():
            if spent > 0.01 or part == name:
                seconds[part] = seconds.get(part, 0.0) + spent
                counts[part] += 1
    return sorted(((name, counts[name], total) for name, total in seconds.items()), key=lambda row: -row[2])


def critical_path(events: list[Event], steps: dict[str, Step]) -> list[Event]:
    """Returns the chain of dependent steps that took longest: no number of cores would make the build shorter."""
    longest: dict[str, tuple[float, list[Event]]] = {}  # by output
    best: tuple[float, list[Event]] = (0.0, [])
    for event in sorted(events, key=lambda event: event.start):
        step = steps[event.id]
        before = (longest[path] for path in [*step.inputs, *step.after] if path in longest)
        seconds, chain = max(before, key=lambda pair: pair[0], default=(0.0, []))
        mine = (seconds + event.seconds, [*chain, event])
        longest.update(dict.fromkeys(step.outputs, mine))
        best = max(best, mine, key=lambda pair: pair[0])
    return best[1]


def chrome_trace(events: list[Event], steps: dict[str, Step], started: float) -> Json:
    """Returns the Trace Event format, which Perfetto opens. Each job slot is a track."""
    busy_until: list[float] = []
    trace: list[Json] = [{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "orchestrate build"}}]

    def add(name: str, category: str, slot: int, start: float, seconds: float, args: Json) -> None:
        times = {"ts": round((start - started) * 1e6), "dur": round(seconds * 1e6)}
        trace.append({"ph": "X", "pid": 1, "tid": slot + 1, "name": name, "cat": category, **times, "args": args})

    for event in sorted(events, key=lambda event: event.start):
        slot = next((index for index, end in enumerate(busy_until) if end <= event.start), len(busy_until))
        busy_until[slot : slot + 1] = [event.start + event.seconds]
        add(steps[event.id].label, steps[event.id].kind, slot, event.start, event.seconds, {"status": event.status})
        if event.waited > 0.01:
            add("the warm import", "wait", slot, event.start, event.waited, {})
    return {"traceEvents": trace, "displayTimeUnit": "ms"}
