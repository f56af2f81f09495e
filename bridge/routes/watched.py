"""A webhook whose executions are read: what the live and the rehearsal route share."""

import time
from collections.abc import Collection

from bridge.clients.n8n import N8n, N8nError
from bridge.errors import OutageError
from bridge.models import Case, Observation, Record
from bridge.routes.answer import ACKNOWLEDGED
from bridge.routes.executions import Finder
from bridge.routes.record import read_record
from bridge.routes.request import Endpoint, call
from bridge.settings import Suite


class Watched:
    def __init__(
        self, suite: Suite, client: N8n, workflow_id: str, endpoint: Endpoint, writes: Collection[str]
    ) -> None:
        """`writes` names the nodes whose input to keep."""
        self._suite, self._client, self._endpoint, self._writes = suite, client, endpoint, writes
        self._finder = Finder(client, workflow_id)

    def call(self, case: Case, session: str, marker: str) -> Observation:
        sought = session if self._endpoint.chat else marker
        self._finder.expect(sought)
        observation = call(self._suite, self._endpoint, case, session, marker)
        if observation.marker is None:
            self._finder.forget(sought)
        return observation

    def record(self, observation: Observation) -> Record | None:
        """Waits for the execution, and uses up the observation's marker. None when n8n saved none."""
        marker, observation.marker = str(observation.marker), None
        asked = time.monotonic()
        try:
            execution = self._finder.wait(marker, max(0, self._suite.timeout - observation.seconds))
            record = read_record(self._client, execution, self._writes) if execution else None
        except N8nError as error:
            raise OutageError(f"The executions can't be checked. {error}") from None
        if record and observation.error == ACKNOWLEDGED:
            observation.seconds += min(time.monotonic() - asked, sum(s.seconds for s in record.steps if not s.workflow))
        return record
