"""The results of `verify`, as JSON and as JUnit XML."""

import json
import re
from xml.etree import ElementTree

from ...base.typed_json import to_json
from ...model.registry import strict_number
from ...model.results import STATUSES, VariantResult

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def totals(results: list[VariantResult]) -> dict[str, int]:
    return {status: sum(result.outcome.status == status for result in results) for status in STATUSES}


def json_report(results: list[VariantResult], seed: int) -> str:
    rows = []
    for result in results:
        row = result._asdict()
        row.update(row.pop("outcome")._asdict(), seconds=row.pop("seconds"))
        rows.append(row)
    return json.dumps(_strict(to_json({"format": 1, "seed": seed, **totals(results), "results": rows})), indent=2)


def _strict(value: object) -> object:
    if isinstance(value, dict):
        return {key: _strict(each) for key, each in value.items()}
    return list(map(_strict, value)) if isinstance(value, list) else strict_number(value)


def junit_report(results: list[VariantResult]) -> bytes:
    """Returns a suite for each target, and a test case for each variant."""
    root = ElementTree.Element("testsuites", _counts("orchestrate verify", results))
    for target in dict.fromkeys(result.target for result in results):
        own = [result for result in results if result.target == target]
        suite = ElementTree.SubElement(root, "testsuite", _counts(target, own))
        for result in own:
            texts = result.label, result.outcome.message, result.outcome.output
            label, message, output = (_NOT_IN_XML.sub("?", text) for text in texts)
            names = {"classname": f"{target}.{result.kernel}", "name": label, "time": f"{result.seconds:.3f}"}
            case = ElementTree.SubElement(suite, "testcase", names)
            if result.outcome.status != "passed":
                tag = "failure" if result.outcome.status == "failed" else "skipped"
                ElementTree.SubElement(case, tag, message=message.partition("\n")[0]).text = message
            if output:
                ElementTree.SubElement(case, "system-out").text = output
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _counts(name: str, results: list[VariantResult]) -> dict[str, str]:
    counted = totals(results)
    counts = {"tests": len(results), "failures": counted["failed"], "errors": 0, "skipped": counted["skipped"]}
    seconds = sum(result.seconds for result in results)
    return {"name": name, **{key: str(number) for key, number in counts.items()}, "time": f"{seconds:.3f}"}
