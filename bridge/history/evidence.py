"""Where two executions of one case part ways: in the data that the model was given, or in the model's answer."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from bridge.data import as_text, leaves
from bridge.history.noise import Noise
from bridge.models import CauseKind, Json, ModelCall, Record, Step, ToolCall
from bridge.text import word_diff

CASES = "\0"
"""Stands in a finding's text for the cases that it is about, so that like findings merge."""


class Finding(NamedTuple):
    kind: CauseKind
    text: str
    diff: str | None = None
    aside: bool = False
    """True, but not why the cases failed."""


def parting(old: Record, new: Record, noise: Noise, edited: Collection[str | None] = ()) -> Finding | None:
    """None when the executions agree, or when the workflow's `edited` nodes could have made them differ."""
    callers = {call.caller for call in new.model_calls}
    if not old.model_calls and not new.model_calls:
        node = None if edited else next(_differing(old.steps, new.steps, noise), None)
        unseen = f'The output of "{node}" differs for {CASES}, but n8n records no prompt for it'
        return Finding("unknown", f"{unseen}, so changed data can't be told from a changed model.") if node else None
    for before, after in zip(old.model_calls, new.model_calls, strict=False):
        if before.node != after.node:
            break
        if not noise.same(before.prompt, after.prompt):
            first_turn = next(call for call in new.model_calls if call.caller == after.caller) is after
            finding = _other_prompt(old, new, before, after, noise, edited) if first_turn else None
            if first_turn or (finding := _other_tools(old, new, after, noise, edited)):
                return finding
        if not noise.same(before.output, after.output):
            lookup = _changed_tool(old, new, noise, edited)
            model_untouched = set(edited) <= {step.node for step in new.steps} - callers
            return lookup or (_drift(before, after) if model_untouched else None)
    if node := next(_differing(old.steps, _before_any(new.steps, edited), noise), None):
        return Finding("data", f'For {CASES} the first node whose output differs is "{node}".', _diff(old, new, node))
    return None


def _drift(before: ModelCall, after: ModelCall) -> Finding:
    named = f" ({after.model})" if after.model else ""
    if before.model != after.model:
        return Finding("data", f'For {CASES}, "{after.node}" asked for {after.model} in place of {before.model}.')
    text = f'The model{named} drifted: "{after.caller or after.node}" sent it the same prompt for {CASES}'
    diff = word_diff(before.output, after.output) if before.output != after.output else None
    return Finding("drift", f"{text} and got a different answer.", diff)


def _other_prompt(
    old: Record, new: Record, before: ModelCall, after: ModelCall, noise: Noise, edited: Collection[str | None]
) -> Finding | None:
    """Blames a node whose change shows in the prompt before one that may only hold a request id."""
    upstream = _before_any(new.steps, {*edited, after.caller})
    prompts = before.prompt, after.prompt
    node = next(_differing(old.steps, upstream, noise, prompts), None)
    if edited and not node:
        return None
    node = node or next(_differing(old.steps, upstream, noise), None)
    diff = word_diff(noise.quieten(*prompts), after.prompt)
    asker = after.caller or after.node
    if node:
        return Finding("data", f'The output of "{node}" changed, so "{asker}" sent another prompt for {CASES}.', diff)
    source = "no node before it gave other output, so look at its memory, its retriever and its expressions"
    return Finding("data", f'"{asker}" sent another prompt for {CASES}; {source}.', diff)


def _other_tools(
    old: Record, new: Record, call: ModelCall, noise: Noise, edited: Collection[str | None]
) -> Finding | None:
    """A later prompt of an agent holds its tool calls, and their ids, which differ every time."""
    if lookup := _changed_tool(old, new, noise, edited):
        return lookup
    asked = ["; ".join(map(_request, record.tool_calls)) for record in (old, new)]
    if edited or noise.same(*asked):
        return None
    return _drift(*(call.model_copy(update={"output": text}) for text in asked))


def _changed_tool(old: Record, new: Record, noise: Noise, edited: Collection[str | None]) -> Finding | None:
    for before, after in zip(old.tool_calls, new.tool_calls, strict=False):
        outputs = as_text(before.output), as_text(after.output)
        if not edited and noise.same(_request(before), _request(after)) and not noise.same(*outputs):
            text = f'The tool "{after.node}" gave other data for the same arguments, so the prompt for {CASES} differs.'
            return Finding("data", text, word_diff(noise.quieten(*outputs), outputs[1]))
    return None


def _request(call: ToolCall) -> str:
    return f"{call.name} {as_text(call.arguments)}"


def _before_any(steps: Sequence[Step], nodes: Collection[str | None]) -> Sequence[Step]:
    return [] if None in nodes else steps[: next((i for i, step in enumerate(steps) if step.node in nodes), None)]


def _differing(
    old: Sequence[Step], new: Sequence[Step], noise: Noise, prompts: tuple[str, str] | None = None
) -> Iterator[str]:
    """The nodes whose output differs, in the order they ran; given prompts, only where the difference is in them."""
    earlier: dict[tuple[str | None, str], list[Step]] = {}
    for step in old:
        earlier.setdefault((step.workflow, step.node), []).append(step)
    for step in new:
        if not (runs := earlier.get((step.workflow, step.node))):
            continue
        values = [text for pair in _changed_values(runs.pop(0).output, step.output, noise) for text in pair if text]
        if any(prompts is None or prompts[0].count(text) != prompts[1].count(text) for text in values):
            yield step.node


def _changed_values(old: Json, new: Json, noise: Noise) -> Iterator[tuple[str, str]]:
    """Leaves out HTTP headers, where proxies put something new on each request."""
    before, after = dict(leaves(old)), dict(leaves(new))
    for path in before | after:
        pair = as_text(before.get(path, "")), as_text(after.get(path, ""))
        if "headers" not in path and not noise.same(*pair):
            yield pair


def _diff(old: Record, new: Record, node: str) -> str:
    return word_diff(*(as_text(next(step.output for step in each.steps if step.node == node)) for each in (old, new)))
