# type: ignore
"""The speed benchmark's job as a pydantic-evals user would write it. It runs in an environment of its own."""

import asyncio
import csv
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator, EvaluatorContext


@dataclass
class ThreeChecks(Evaluator):
    def evaluate(self, ctx: EvaluatorContext) -> dict[str, bool]:
        row, answer = ctx.metadata, ctx.output
        return {
            "contains": row["must_contain"].lower() in answer.lower(),
            "lacks": row["must_not_contain"].lower() not in answer.lower(),
            "regex": bool(re.search(row["regex"], answer)),
        }


async def main(path: str, url: str) -> None:
    with Path(path).open(newline="") as file:
        cases = [Case(inputs=row["input"], metadata=row) for row in csv.DictReader(file)]
    async with httpx.AsyncClient() as client:

        async def ask(text: str) -> str:
            return (await client.post(url, json={"input": text})).json()["output"]

        dataset = Dataset(name="benchmark", cases=cases, evaluators=[ThreeChecks()])
        report = await dataset.evaluate(ask, max_concurrency=4, progress=False)
    print(sum(all(check.value for check in case.assertions.values()) for case in report.cases), "passed")


asyncio.run(main(*sys.argv[1:]))
