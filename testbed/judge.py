"""A stand-in for a judge's API, OpenAI's and Anthropic's alike. It is a script, not a model."""

import json
import re
from collections.abc import Callable
from typing import Any

from testbed.server import Request, Response, Server

Asked = dict[str, str]
"""`input` and `answer`, with `expected` and `requirement` where there are any."""


def shared_words(asked: Asked) -> float:
    """The share of the expected words that the answer has. Every requirement is met."""
    wanted, got = (set(re.findall(r"\w+", asked.get(name, "").lower())) for name in ("expected", "answer"))
    return round(len(wanted & got) / len(wanted), 2) if wanted and "requirement" not in asked else 1.0


class JudgeStandIn(Server):
    """`grade` gives a score, the model's text as it is, or a whole Response. `base_url` serves both providers."""

    def __init__(self, grade: Callable[[Asked], float | str | Response] = shared_words, key: str | None = None) -> None:
        super().__init__()
        self.base_url = f"{self.url}/v1"
        self.grade = grade
        self.key = key
        self.asked: list[Asked] = []

    def answer(self, request: Request) -> Any:
        anthropic = request.path == "/v1/messages"
        if not anthropic and not request.path.endswith("/chat/completions"):
            return refusal(404, "Unknown path")
        body = request.json()
        sent = request.headers["x-api-key"] if anthropic else request.headers.get("Authorization", "")[len("Bearer ") :]
        if self.key and sent != self.key:
            return refusal(401, f"Incorrect API key provided: {sent}")
        if anthropic and (
            "temperature" in body or "max_tokens" not in body or not request.headers["anthropic-version"]
        ):
            return refusal(400, "Send max_tokens and anthropic-version, and no temperature")
        asked = json.loads(body["messages"][-1]["content"])
        self.asked.append(asked)
        text = self.grade(asked)
        if isinstance(text, Response):
            return text
        if not isinstance(text, str):
            text = json.dumps({"reason": "Scored by a script.", "score": text})
        read, written = len(request.body) // 4, len(text) // 4
        if anthropic:
            content = [{"type": "thinking", "thinking": "…"}, {"type": "text", "text": text}]
            usage = {"input_tokens": read, "output_tokens": written}
            return {"type": "message", "content": content, "stop_reason": "end_turn", "usage": usage}
        choice = {"message": {"role": "assistant", "content": text, "refusal": None}, "finish_reason": "stop"}
        return {"choices": [choice], "usage": {"prompt_tokens": read, "completion_tokens": written}}


def refusal(status: int, message: str, **fields: Any) -> Response:
    return Response({"error": {"message": message, **fields}}, status, {"Retry-After": "0"})
