"""`policy=reference`: one fixed program in place of a model, through the same daemon."""

import ast
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from galahad.agents.arm import Steps
from galahad.agents.programs import ProgramAgent
from galahad.agents.session import AgentSession
from galahad.agents.verbs import PERCEPTION
from galahad.errors import InputError, unknown
from galahad.records.files import reading

REFERENCES = Path(__file__).with_name("references")


@dataclass(kw_only=True)
class ReferenceAgent(ProgramAgent):
    """`program` is the name of a file in references/, or the path of a .py file."""

    scripted = True

    program: str

    def __post_init__(self) -> None:
        super().__post_init__()
        shipped = {path.stem: path for path in REFERENCES.glob("*.py")}
        if not self.program.endswith(".py") and self.program not in shipped:
            raise unknown("policy.program", self.program, shipped)
        path = shipped.get(self.program) or Path(self.program).expanduser()
        needed = self.program.partition("_")[0]
        if self.program in shipped and needed in PERCEPTION and needed != self.tier:
            raise InputError(
                f"policy.program={self.program} would fail every episode at tier {self.tier}, "
                f"which lacks its verbs. Add policy.tier={needed}."
            )
        with reading(path):
            self._source = path.read_text(encoding="utf-8-sig")
        try:
            ast.parse(self._source, path.name)
        except SyntaxError as error:
            raise InputError(f"{path} is not valid Python: {error}") from error

    def serving(self) -> dict[str, Any]:
        digest = hashlib.sha256(self._source.encode()).hexdigest()
        return super().serving() | {"program_sha256": digest}

    def play(self, session: AgentSession) -> Steps[str]:
        with self.daemon(session) as daemon:
            outcome = yield from daemon.run(self._source)
        return "program_ended" if outcome.exit_code == 0 else "program_failed"
