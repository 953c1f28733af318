"""The results of `verify`, as JSON and as JUnit XML."""

from __future__ import annotations

import json
import math
import re
from typing import Any
from xml.etree import ElementTree

from ..steps.schema import Json

STATUSES = ("passed", "failed", "skipped")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def totals(results: list[Json]) -> dict[str, int]:
    return {status: sum(result["status"] == status for result in results) for status in STATUSES}


def json_report(results: list[Json], seed: int) -> str:
    return json.dumps(_strict({"format": 1, "seed": seed, **totals(results), "results": results}), indent=2)


def _strict(value: Any) -> Any:
    """JSON has no NaN, infinity or complex number, so those become text."""
    if isinstance(value, dict):
        return {key: _strict(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_strict, value))
    return (
        str(value) if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)) else value
    )


def junit_report(results: list[Json]) -> bytes:
    """A suite for each target, and a test case for each variant."""
    root = ElementTree.Element("testsuites", _counts("orchestrate verify", results))
    for target in dict.fromkeys(result["target"] for result in results):
        own = [result for result in results if result["target"] == target]
        suite = ElementTree.SubElement(root, "testsuite", _counts(target, own))
        for result in own:
            label, message, output = (_NOT_IN_XML.sub("?", result[key]) for key in ("label", "message", "output"))
            names = {"classname": f"{target}.{result['kernel']}", "name": label, "time": f"{result['seconds']:.3f}"}
            case = ElementTree.SubElement(suite, "testcase", names)
            if result["status"] != "passed":
                tag = "failure" if result["status"] == "failed" else "skipped"
                ElementTree.SubElement(case, tag, message=message.partition("\n")[0]).text = message
            if output:
                ElementTree.SubElement(case, "system-out").text = output
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _counts(name: str, results: list[Json]) -> dict[str, str]:
    counted = totals(results)
    counts = {"tests": len(results), "failures": counted["failed"], "errors": 0, "skipped": counted["skipped"]}
    seconds = sum(result["seconds"] for result in results)
    return {"name": name, **{key: str(number) for key, number in counts.items()}, "time": f"{seconds:.3f}"}
