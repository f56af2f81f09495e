import json

import pytest

from bridge.errors import UsageError
from bridge.models import Bundle
from bridge.workflow import files
from bridge.workflow.mutation import mutate
from bridge.workflow.prompts import models, prompts, with_model
from testbed import build

WORKFLOW = build.assistant({}, system="Wees héél beleefd.") | {"id": "a"}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([WORKFLOW]).encode(),
        json.dumps([WORKFLOW | {"id": "b", "name": "Other"}, WORKFLOW]).encode(),
        json.dumps(WORKFLOW | {"pinData": {}, "shared": [], "active": True}).encode(),
        json.dumps(WORKFLOW, indent=4, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps(WORKFLOW, ensure_ascii=False).encode("utf-16"),
    ],
)
def test_each_way_of_saving_gives_the_same_export(tmp_path, content):
    (tmp_path / "w.json").write_bytes(content)
    assert files.file_text(files.read_workflow(tmp_path / "w.json", "a")) == files.file_text(WORKFLOW)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"nodes": [\n<<<<<<< HEAD', "line 2"),
        (b"[]", "holds 0 workflows"),
        (b'{"name": "x"}', 'no "nodes"'),
        (b'{"nodes": [{"name": "A"}], "connections": {}}', "nodes.0.type"),
        (json.dumps(WORKFLOW | {"nodes": WORKFLOW["nodes"] * 2}).encode(), "2 nodes named"),
        (json.dumps(WORKFLOW | {"connections": {"A": {"main": ["B"]}}}).encode(), "connections.A.main.0"),
        (json.dumps(WORKFLOW, ensure_ascii=False).encode("cp1252"), "not UTF-8"),
        (b"[" * 5000 + b"]" * 5000, "nested"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(cli, tmp_path, content, message):
    (tmp_path / "w.json").write_bytes(content)
    refused = cli("diff", "w.json", "w.json")
    assert refused.code == 2 and "w.json" in refused.err and message in refused.err


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    (tmp_path / "w.json").write_text(json.dumps(WORKFLOW))
    with pytest.raises(UsageError, match="larger than 100 bytes"):
        files.read_workflow(tmp_path / "w.json")


def test_prompts_and_models_are_found_where_each_node_keeps_them():
    workflow = build.chain(
        build.node("Chain", build.AI + "chainLlm", 1.5, text="=Hi", messages={"messageValues": [{"message": "Rules"}]}),
        build.node("GPT", build.AI + "openAi", 1.8, modelId={"value": "o3"}, messages={"values": [{"content": "Sum"}]}),
        build.node("Mail", build.BASE + "gmailTool", 2, toolDescription="Sends mail"),
        build.node("Ticket", build.BASE + "jira", 1, description="No prompt", text="Nor this"),
        build.node("Gemini", build.AI + "lmChatGoogleGemini", 1),
        build.agent("Off") | {"disabled": True},
    )
    assert [prompt.text for prompt in prompts(workflow)] == ["Rules", "=Hi", "Sum", "Sends mail"]
    assert models(workflow) == {"GPT": "o3", "Gemini": None}
    assert build.named(with_model(workflow, "Gemini", "flash"), "Gemini")["parameters"] == {"modelName": "flash"}


def test_a_new_prompt_leaves_the_agent_s_input_alone_and_keeps_its_expressions_working():
    workflow = build.chain(build.node("Agent", build.AI + "agent", 2.2, text="={{ $json.input }}"))
    changed = mutate(Bundle(main=workflow), "Agent", prompt="It is {{ $now }}").bundle.main
    assert [prompt.text for prompt in prompts(changed)] == ["=It is {{ $now }}", "={{ $json.input }}"]
