"""`policy=tool_agent`: a model sees both cameras, calls primitives, and says when it is done."""

from dataclasses import asdict, dataclass
from typing import Any

from galahad.agents import prompts
from galahad.agents.arm import Steps
from galahad.agents.base import Agent
from galahad.agents.conversation import Conversation, describe_model
from galahad.agents.events import BudgetExhausted, to_json
from galahad.agents.session import AgentSession, SessionRules, png
from galahad.agents.verbs import VERBS, Arguments
from galahad.config.options import PositiveCount
from galahad.policies.chat import ChatClient, ToolCall
from galahad.records.schema import PolicyTraits
from galahad.sim.world import CAMERAS

TOOL_VERBS = (
    *("move_to", "move_by", "rotate", "open_gripper", "close_gripper"),
    *("wait", "declare_target", "finish"),
)
LOOK = "See both cameras, with their calibration and the robot's state. It takes no control step."
MALFORMED = "That tool call was malformed, so nothing was done."
SKIPPED = {"ok": False, "kind": "skipped", "message": "An earlier call of this reply failed."}


def _tool(name: str, description: str, arguments: type[Arguments]) -> dict[str, Any]:
    schema = arguments.model_json_schema()
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


TOOLS = [
    _tool("look", LOOK, Arguments),
    *(_tool(verb, prompts.verb_summary(verb), VERBS[verb]) for verb in TOOL_VERBS),
]


@dataclass(kw_only=True)
class ToolAgent(Agent):
    traits = PolicyTraits(reproducible=False, can_claim=True, libero_actions=True)

    client: ChatClient
    max_tool_calls: PositiveCount = 750
    keep_views: PositiveCount = 3
    prompt_suffix: str = ""

    @property
    def rules(self) -> SessionRules:
        return SessionRules("t3", TOOL_VERBS, self.image_size, self.legible, self.max_seconds)

    @property
    def system_prompt(self) -> str:
        return prompts.tool_prompt(self.orientation_hint, self.prompt_suffix)

    def serving(self) -> dict[str, Any]:
        return describe_model(self.client, self.system_prompt)

    def can_hear(self) -> bool:
        """Skipped calls count too, and the model is asked again only if a call is left."""
        return self._calls_after_reply < self.max_tool_calls

    def play(self, session: AgentSession) -> Steps[str]:
        conversation = Conversation(self.client, session, self.system_prompt, self.keep_views)
        self._calls = self._calls_after_reply = 0
        try:
            text, images = self._view(session)
            conversation.tell(f"{prompts.task_prompt(session)}\n{text}", images)
            while self._calls < self.max_tool_calls:
                session.check_clock()
                session.events.take_for_prompt(
                    session.observation.step
                )  # It is in a call's result.
                reply = conversation.ask(TOOLS)
                if reply.tool_calls:
                    yield from self._answer(reply.tool_calls, session, conversation)
                else:  # It costs a call, or a model that only talks would never be stopped.
                    self._calls += 1
                    conversation.tell(MALFORMED if reply.is_malformed_call else prompts.USE_TOOLS)
            return "tool_call_budget"
        finally:
            self.fields |= conversation.fields() | {"tool_calls": self._calls}
            self.files |= conversation.files()

    def close(self) -> None:
        self.client.close()

    def _answer(
        self, calls: tuple[ToolCall, ...], session: AgentSession, conversation: Conversation
    ) -> Steps[None]:
        """Calls after a failed one are skipped: they were chosen without knowing of it."""
        result: dict[str, Any] = {"ok": True}
        views = []
        self._calls_after_reply = self._calls + len(calls)
        for call in calls:
            if self._calls == self.max_tool_calls:
                raise BudgetExhausted("tool_call_budget")
            self._calls += 1
            if not result["ok"]:
                result = SKIPPED
            elif call.name == "look":
                session.note("request", verb="look", arguments={})
                views.append(self._view(session))
                result = {"ok": True, "result": "The views follow."}
            else:
                result = yield from session.request(call.name, call.arguments.strip() or "{}")
            conversation.add({"role": "tool", "tool_call_id": call.id, "content": to_json(result)})
        for text, images in views:  # Most servers take images from the user alone.
            conversation.tell(text, images)

    def _view(self, session: AgentSession) -> tuple[str, dict[str, bytes]]:
        observation, size = session.observation, self.image_size
        calibration = {name: asdict(observation.calibration(name, size)) for name in CAMERAS}
        text = (
            f"State: {to_json(session.state())}\nCalibration: {to_json(calibration)}\n"
            f"The images are {' and '.join(CAMERAS)}, in that order, at {size} x {size} pixels."
        )
        return text, {
            f"views/{observation.step:04d}_{name}.png": png(observation.rgb(name, size))
            for name in CAMERAS
        }
