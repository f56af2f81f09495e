"""Ready-made runs, for testing history and reports without firing anything."""

from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from bridge.models import (
    Attempt,
    Bundle,
    Case,
    CaseResult,
    Cause,
    Check,
    JudgeInfo,
    ModelCall,
    Observation,
    Record,
    Run,
    Step,
    ToolCall,
    Trend,
    WriteCall,
)
from bridge.reports.summary import summarise

FIRST_MORNING = datetime(2026, 3, 2, 12, 0, tzinfo=UTC)
HOSTILE = (
    '=1+1 <!channel> @here "><img src=x onerror=alert(1)></pre><script>alert(1)</script> *a* [b](c) {{ 7*7 }} &lt;'
)
"""Formula, Slack, HTML, Markdown and template syntax at once."""
_numbers = count(1)


def attempt(got: str, expected: str, *, record: Record | None = None, seconds: float = 1) -> Attempt:
    """One firing of a label suite."""
    passed = got == expected
    reason = "" if passed else f'Expected "{expected}", got "{got}".'
    return Attempt(
        status="pass" if passed else "fail",
        observation=Observation(answer=got, seconds=seconds, record=record),
        checks=[Check(name="label", passed=passed, reason=reason, got=got)],
    )


def result(
    case_id: object,
    status: Any = "pass",
    *,
    got: str = "sales inquiry",
    record: Record | None = None,
    seconds: float = 1,
    allowed: bool = False,
    **fields: Any,
) -> CaseResult:
    """`got` is the wrong answer, or for an error its message. `fields` are the case's."""
    defaults = {"key": str(case_id), "input": "Cancel my subscription", "expected": "cancellation"}
    case = Case(id=str(case_id), **{**defaults, **fields})
    right, wrong = (
        attempt(answer, case.expected or "", record=record, seconds=seconds) for answer in (case.expected or "", got)
    )
    attempts = {
        "pass": [right],
        "flaky": [wrong, right, right, right],
        "fail": [wrong] * 3,
        "error": [Attempt(status="error", observation=Observation(error=got))],
        "skipped": [],
    }
    return CaseResult(case=case, status=status, attempts=attempts[status], allowed=allowed)


def run(*results: CaseResult, day: float = 0, **fields: Any) -> Run:
    """A run `day` days after the first morning, with the status that its cases give it."""
    red = any(each.status == "fail" and not each.allowed for each in results)
    unsure = not results or fields.get("problem") or any(each.status == "error" for each in results)
    started = fields.pop("started", FIRST_MORNING + timedelta(days=day))
    defaults = {
        "id": f"{started:%Y%m%d-%H%M%S}-{next(_numbers):04x}",
        "suite": "leads",
        "status": "red" if red else "error" if unsure else "green",
        "exit_code": 1 if red else 3 if unsure else 0,
        "seconds": 2.5,
    }
    made = Run(started=started, cases=list(results), **{**defaults, **fields})
    made.summary = summarise(made)
    return made


def record(prompt: str = "Classify it", output: str = "a label", tokens: int = 100, **steps: Any) -> Record:
    """An execution in which each of `steps` gave that output, and then the node `Classify` asked a model."""
    call = ModelCall(node="Model", caller="Classify", model="small", prompt=prompt, output=output, input_tokens=tokens)
    outputs = {**steps, "Classify": {"text": output}}
    path = [Step(node=node, output=[item], branches=[0], seconds=0.01) for node, item in outputs.items()]
    return Record(execution_id="1", steps=path, model_calls=[call])


def bundle(prompt: str = "Classify the message.", model: str = "small") -> Bundle:
    kind = "@n8n/n8n-nodes-langchain."
    nodes = [
        {"name": "Webhook", "type": "n8n-nodes-base.webhook", "parameters": {"path": "lead"}},
        {"name": "Classify", "type": f"{kind}agent", "parameters": {"options": {"systemMessage": prompt}}},
        {"name": "Model", "type": f"{kind}lmChatOpenAi", "parameters": {"model": model}},
    ]
    connections = {
        "Webhook": {"main": [[{"node": "Classify", "type": "main", "index": 0}]]},
        "Model": {"ai_languageModel": [[{"node": "Classify", "type": "ai_languageModel", "index": 0}]]},
    }
    return Bundle(main={"name": "Leads", "nodes": nodes, "connections": connections, "settings": {}})


def hostile_run(text: str = HOSTILE) -> Run:
    """A red run with `text` in every place that a Sheet, a workflow, a reply or a judge can fill."""
    seen = record(text, text, 100, **{text: {text: text}})
    seen.tool_calls = [ToolCall(node=text, name=text, arguments={text: text}, output=text)]
    seen.writes, seen.gaps = [WriteCall(node=text, items=[text])], [text]
    cells: dict[str, Any] = {"input": text, "expected": f"not {text}", "must_contain": [text], "rubric": text}
    statuses = ("fail", "error", "flaky", "pass", "skipped")
    results = [result(f"{n}{text}", status, got=text, record=seen, **cells) for n, status in enumerate(statuses)]
    name = f"criterion:{text}"
    results[0].checks.append(Check(name=name, passed=False, reason=text, score=0.5, judged=True, diff=text))
    return run(
        *results,
        label=text,
        problem=text,
        notes=[text],
        cause=Cause(kind="data", detail=text, diff=f"[-{text}-]{{+{text}+}}"),
        trend=Trend(edits=[f"Edited: {text}"]),
        judge=JudgeInfo(provider="openai", model=text, cutoff=0.8, prompt_version="1", averages={name: 0.5}),
    )
