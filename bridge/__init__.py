"""Golden-set tests for n8n AI workflows. What `__all__` names is the whole Python API; the modules are internal."""

from bridge.api import load_cases, run_suite
from bridge.errors import BridgeError
from bridge.models import Case, CaseResult, Check, Run

__all__ = ["BridgeError", "Case", "CaseResult", "Check", "Run", "load_cases", "run_suite"]
