"""A scripted stand-in for the language model behind a workflow. It speaks OpenAI's chat API."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from testbed.server import Request, Response, Server


@dataclass
class Chat:
    """What the workflow asked the model."""

    model: str
    messages: list[dict[str, Any]]
    tools: list[str]

    def said_by(self, *roles: str) -> list[str]:
        contents = [message.get("content") or "" for message in self.messages if message["role"] in roles]
        return [c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents]

    @property
    def system(self) -> str:
        return "\n".join(self.said_by("system", "developer"))

    @property
    def user(self) -> str:
        """The latest message from the user."""
        return self.said_by("user")[-1]

    @property
    def tool_results(self) -> list[str]:
        return self.said_by("tool")


@dataclass
class UseTool:
    name: str
    arguments: dict[str, Any]


class ScriptedModel(Server):
    """`script` gives text, an object to send as JSON text, a UseTool or a whole Response. Set it again to drift."""

    def __init__(self, script: Callable[[Chat], Any] = lambda chat: f"You said: {chat.user}") -> None:
        super().__init__()
        self.script = script

    def answer(self, request: Request) -> Any:
        body = request.json()
        chat = Chat(body["model"], body["messages"], [tool["function"]["name"] for tool in body.get("tools", [])])
        said = self.script(chat)
        if isinstance(said, Response):
            return said
        message: dict[str, Any] = {"role": "assistant", "content": None}
        if isinstance(said, UseTool):
            function = {"name": said.name, "arguments": json.dumps(said.arguments)}
            message["tool_calls"] = [{"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": function}]
        else:
            message["content"] = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
        asked, answered = len(json.dumps(chat.messages)) // 4, len(json.dumps(message)) // 4
        usage = {"prompt_tokens": asked, "completion_tokens": answered, "total_tokens": asked + answered}
        reply = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 0, "model": chat.model, "usage": usage}
        choice = {"index": 0, "finish_reason": "tool_calls" if isinstance(said, UseTool) else "stop"}
        if not body.get("stream"):
            return {**reply, "object": "chat.completion", "choices": [{**choice, "message": message}]}
        chunk = {**reply, "object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}
        return Response(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", headers={"Content-Type": "text/event-stream"})
