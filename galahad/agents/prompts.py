"""All that an agent is told. What a verb does comes from its docstring in the client."""

import inspect

from galahad.agents.arm import GRIPPER_DOWN
from galahad.agents.client import robot
from galahad.agents.sandbox import ProgramResult, Sandbox
from galahad.agents.session import AgentSession, SessionRules

MAX_OUTPUT_SHOWN = 4000

WORLD = """\
You control a robot arm with a two-fingered hand, and carry out an instruction.
Lengths are metres in the world frame: x points away from the robot's base, y to its left, z up. \
Quaternions are (x, y, z, w). A control step is 1/20 s, and the world stands still while you think.
The camera "agentview" is fixed and faces the robot; "wrist" is on the hand. In a camera's frame \
x points right, y down and z forward, and the top left pixel is (0, 0).
Nothing tells you whether you have succeeded: judge that yourself, and then finish. \
A new instruction may arrive at any time, and replaces the old one."""

PROGRAMS = """\
Programs are Python. They can import robot, numpy and the standard library, and nothing else. \
The world and the files in the working directory persist from one program to the next; variables \
don't. A program may compute for {sandbox.seconds:g} s and use {sandbox.memory_mb} MB.
Results have attributes, as in robot.state().position. A request that fails raises \
robot.RobotError. A new instruction, or a verifier's objection, stops the motion and raises \
robot.Interrupted."""

REPLY_WITH_A_PROGRAM = """\
Reply with one program in a ```python block. It is run, and you are shown what it printed."""

NO_PROGRAM = f"Your reply held no complete ```python block. {REPLY_WITH_A_PROGRAM}"

USE_TOOLS = "Act by calling the tools."

DOWN = "points the hand straight down, with the fingers opening along y."


def verb_summary(verb: str) -> str:
    return " ".join(getattr(robot, verb).__doc__.split())


def coding_prompt(rules: SessionRules, sandbox: Sandbox, how_to_run: str, suffix: str) -> str:
    manual = [_manual_line(verb) for verb in rules.allowed]
    parts = [WORLD, PROGRAMS.format(sandbox=sandbox), "\n".join(manual), how_to_run, suffix]
    return "\n\n".join(filter(None, parts))


def tool_prompt(orientation_hint: bool, suffix: str) -> str:
    hint = f"The orientation {list(GRIPPER_DOWN)} {DOWN}" if orientation_hint else ""
    return "\n\n".join(filter(None, [WORLD, hint, USE_TOOLS, suffix]))


def task_prompt(session: AgentSession) -> str:
    return f"Your instruction: {session.observation.instruction}\n{steps_left(session)}"


def steps_left(session: AgentSession) -> str:
    return f"Control steps left: {session.state()['steps_left']}."


def program_feedback(outcome: ProgramResult, sandbox: Sandbox, session: AgentSession) -> str:
    output = outcome.output.rstrip()
    if (cut := len(output) - MAX_OUTPUT_SHOWN) > 0:
        half = MAX_OUTPUT_SHOWN // 2
        output = f"{output[:half]}\n[{cut} characters left out]\n{output[-half:]}"
    ending = f"The program exited with code {outcome.exit_code}."
    if outcome.limit:
        ending = f"The program passed its limit {outcome.limit}={getattr(sandbox, outcome.limit)}."
    take_for_prompt = session.events.take_for_prompt(session.observation.step)
    return "\n".join(filter(None, [output, ending, *take_for_prompt, steps_left(session)]))


def _manual_line(verb: str) -> str:
    if verb == "gripper_down":
        return f"robot.GRIPPER_DOWN: The orientation that {DOWN}"
    parameters = inspect.signature(getattr(robot, verb)).parameters.values()
    plain = ", ".join(str(each.replace(annotation=each.empty)) for each in parameters)
    return f"robot.{verb}({plain}): {verb_summary(verb)}"
