"""`policy=coding_agent`: each turn, a model writes a program and reads what it printed."""

import re
import textwrap
from dataclasses import dataclass
from typing import Any

from galahad.agents import prompts
from galahad.agents.arm import Steps
from galahad.agents.conversation import Conversation, describe_model
from galahad.agents.programs import ProgramAgent
from galahad.agents.session import AgentSession
from galahad.config.options import PositiveCount
from galahad.policies.chat import ChatClient

FENCED_BLOCK = re.compile(r"```[ \t]*(\w*)[ \t\r]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)


def program_in(reply: str) -> str | None:
    """The last block marked as Python, or else the last that is unmarked."""
    blocks = FENCED_BLOCK.findall(reply)
    marked = [code for language, code in blocks if language.lower() in ("python", "python3", "py")]
    programs = marked or [code for language, code in blocks if not language]
    return textwrap.dedent(programs[-1]) if programs else None


@dataclass(kw_only=True)
class CodingAgent(ProgramAgent):
    client: ChatClient
    turns: PositiveCount = 50
    prompt_suffix: str = ""

    @property
    def system_prompt(self) -> str:
        return prompts.coding_prompt(
            self.rules, self.sandbox, prompts.REPLY_WITH_A_PROGRAM, self.prompt_suffix
        )

    def serving(self) -> dict[str, Any]:
        return super().serving() | describe_model(self.client, self.system_prompt)

    def play(self, session: AgentSession) -> Steps[str]:
        conversation = Conversation(self.client, session, self.system_prompt)
        try:
            with self.daemon(session) as daemon:
                outcome = None
                for turn in range(self.turns):
                    session.check_clock()
                    if turn == 0:
                        conversation.tell(prompts.task_prompt(session))
                    elif outcome is None:
                        conversation.tell(prompts.NO_PROGRAM)
                    else:
                        conversation.tell(prompts.program_feedback(outcome, self.sandbox, session))
                    program = program_in(conversation.ask().text)
                    outcome = None if program is None else (yield from daemon.run(program))
            return "turn_budget"
        finally:
            self.fields |= conversation.fields()
            self.files |= conversation.files()

    def close(self) -> None:
        self.client.close()
