import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.workflow.catalogue import catalogue
from bridge.workflow.code import script_reaches_out, sql_only_reads
from bridge.workflow.effects import UNKNOWN, effect
from testbed.build import AI, BASE, node
from testbed.catalogue import derive, descriptions
from testbed.install import install

READS = [
    (BASE + "googleSheets", 4.5, {}),
    (BASE + "googleSheetsTool", 4.5, {"operation": "read"}),
    (BASE + "googleDrive", 3, {"resource": "fileFolder"}),
    (BASE + "gmail", 2.1, {"resource": "label"}),
    (BASE + "slack", 2.2, {"resource": "channel", "operation": "history"}),
    (BASE + "httpRequest", 4.2, {"url": "={{ $json.url }}"}),
    (BASE + "postgres", 2.5, {"operation": "executeQuery", "query": "SELECT 1"}),
    (BASE + "mongoDb", 1.1, {"operation": "aggregate", "query": '[{"$match": {}}]'}),
    (BASE + "graphql", 1.1, {"query": "query { leads { id } }"}),
    (BASE + "code", 2, {"jsCode": "return $input.all();"}),
    (BASE + "removeDuplicates", 2, {}),
    (BASE + "extractFromFile", 1, {"operation": "pdf"}),
    (AI + "agentTool", 2.2, {}),
    (AI + "openAi", 1.8, {}),
    (AI + "vectorStoreQdrant", 1.1, {}),
    (AI + "vectorStoreSupabase", 1.1, {"mode": "retrieve-as-tool"}),
    (AI + "memoryBufferWindow", 1.3, {}),
    (AI + "memoryBufferWindow", 1.3, {"sessionIdType": "customKey", "sessionKey": "={{ $json.user }}"}),
]
WRITES = [
    (BASE + "gmail", 2.1, {}, '"send", the default'),
    (BASE + "gmailTool", 2.1, {}, '"send", the default'),
    (BASE + "gmail", 1, {"resource": "label"}, '"create", the default'),
    (BASE + "slack", 2.2, {}, '"post", the default'),
    (BASE + "postgres", 2.5, {}, '"insert", the default'),
    (BASE + "hubspot", 2, {}, '"upsert", the default'),
    (BASE + "googleSheets", 4.5, {"resource": "spreadsheet"}, '"create", the default'),
    (BASE + "googleSheets", 4.5, {"operation": "={{ $json.op }}"}, "expression"),
    (BASE + "googleSheets", 99, {}, "unknown"),
    (BASE + "mongoDb", 1.1, {"operation": "findOneAndUpdate"}, "findOneAndUpdate"),
    (BASE + "mongoDb", 1.1, {"operation": "aggregate", "query": '[{"$out": "leads"}]'}, "aggregate"),
    (BASE + "emailSend", 2.1, {}, "emailSend"),
    (BASE + "executeCommand", 1, {}, "executeCommand"),
    (BASE + "httpRequest", 2, {"requestMethod": "PUT"}, "PUT"),
    (BASE + "httpRequestTool", 4.2, {"method": "={{ $fromAI('method') }}"}, "expression"),
    (BASE + "graphql", 1.1, {"query": "mutation { addLead }"}, "mutation"),
    (BASE + "code", 2, {"language": "pythonNative", "pythonCode": "import requests"}, "network"),
    (BASE + "removeDuplicates", 2, {"operation": "removeItemsSeenInPreviousExecutions"}, "Previous"),
    (BASE + "nextYearsNode", 1, {"operation": "get"}, "unknown"),
    ("n8n-nodes-acme.set", 1, {}, "unknown"),
    (AI + "nextYearsTool", 1, {}, "unknown"),
    (AI + "toolHttpRequest", 1.1, {"method": "DELETE"}, "DELETE"),
    (AI + "code", 1, {"code": {"execute": {"code": "await fetch(url)"}}}, "network"),
    (AI + "mcpClientTool", 1.2, {}, "MCP"),
    (AI + "agent", 1.6, {"agent": "sqlAgent"}, "SQL"),
    (AI + "openAi", 1.8, {"resource": "file"}, "upload"),
    (AI + "vectorStoreInMemory", 1, {"mode": "insert"}, "vector store"),
    (AI + "vectorStorePineconeInsert", 1, {}, "vector store"),
    (AI + "memoryRedisChat", 1.5, {}, "outside n8n"),
    (AI + "memoryBufferWindow", 1, {}, "session key"),
    (AI + "memoryBufferWindow", 1.3, {"sessionIdType": "customKey", "sessionKey": "={{ 'all' }}"}, "session key"),
]


@pytest.mark.parametrize(("node_type", "version", "parameters"), READS)
def test_plain_reads_are_not_writes(node_type, version, parameters):
    assert effect(node("Node", node_type, version, **parameters)) is None


@pytest.mark.parametrize(("node_type", "version", "parameters", "why"), WRITES)
def test_writes_say_why(node_type, version, parameters, why):
    assert why in effect(node("Node", node_type, version, **parameters))


@pytest.mark.parametrize(
    ("source", "python", "reaches"),
    [
        ("await this.helpers.httpRequest({url})", False, True),
        ("const { helpers } = this", False, True),
        ("const fs = require('fs')", False, True),
        ("await fetch (url)", False, True),
        ("const hash = require('crypto').createHash('md5') // important: prefetch(it)", False, False),
        ("await this.helpers.getBinaryDataBuffer(0, 'data')", False, False),
        ("import json, urllib.request", True, True),
        ("open('/tmp/x', 'w')", True, True),
        ("import json as j\nfrom datetime import date", True, False),
    ],
)
def test_code_that_can_reach_out(source, python, reaches):
    assert script_reaches_out(source, python=python) is reaches


@pytest.mark.parametrize(
    ("query", "reads"),
    [
        ("SELECT count(*) FROM leads WHERE note = 'delete; me' -- update later", True),
        ("=select * from leads where id = {{ $json.id }} and updated_at > now();", True),
        ("WITH a AS (SELECT 1) SELECT * FROM a", True),
        ("WITH gone AS (DELETE FROM leads RETURNING *) SELECT * FROM gone", False),
        ("SELECT 1; VACUUM", False),
        ("SELECT * INTO copy FROM leads", False),
        ("SELECT send_invoice(7)", False),
        ("={{ $json.sql }}", False),
        ("=SELECT {{ $fromAI('rest') }}", False),
        ("", False),
    ],
)
def test_sql_that_only_reads(query, reads):
    assert sql_only_reads(query) is reads


@given(st.text(st.characters(exclude_characters="\\{}")), st.sampled_from(["DELETE FROM t", "update t set a = 1"]))
def test_no_text_in_a_literal_hides_or_makes_a_write(text, statement):
    query = "SELECT * FROM t WHERE a = '" + text.replace("'", "''") + "'"

    assert sql_only_reads(query)
    assert not sql_only_reads(f"{query}; {statement}")


@pytest.mark.n8n
def test_the_defaults_are_those_of_the_installed_releases():
    assert catalogue() == derive(each for major in (2, 1) for each in descriptions(install(major).modules))


@pytest.mark.n8n
@pytest.mark.parametrize("major", [2, 1])
def test_every_ai_node_of_the_installed_release_is_known(major):
    names = {each["name"] for each in descriptions(install(major).modules, AI.rstrip("."))}

    unknown = {name for name in names if effect(node("Node", AI + name, 1)) == UNKNOWN}

    assert unknown <= {"toolWorkflow", "toolExecutor"}
