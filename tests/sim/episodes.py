"""One episode as unmodified LIBERO plays it, and as a World does, in a form that compares."""

import dataclasses
import functools

import numpy as np

from galahad.bench.comparison import workload
from galahad.bench.loops import OurLoop
from galahad.experiment.plan import make_plan
from galahad.sim.world import CAMERAS, RobotState
from galahad.tasks.installation import import_libero_envs

ROBOT_PARTS = [field.name for field in dataclasses.fields(RobotState)]
SIZE = 256


@dataclasses.dataclass(frozen=True)
class Script:
    task: object
    start: tuple
    """Trial, env seed, settle steps and settle action."""
    actions: np.ndarray
    frame_rows: range = range(0)
    control: str = "delta"
    collisions: str = "native"

    def without_frames(self):
        return dataclasses.replace(self, frame_rows=range(0))


def obedient_actions(task, steps, trial=0, collisions="native"):
    """The start of one of the task's scenes, and up to `steps` of what `obedient` does there."""
    config = workload(
        task.suite, task.name, trial + 1, steps, "env=galahad", f"env.collisions={collisions}"
    )
    episode = make_plan(config)[trial]
    actions = OurLoop(config, "cpu").choose_actions(episode)
    start = (episode.trial, episode.env_seed, episode.settle_steps, episode.settle_action)
    return start, actions[: max(np.flatnonzero(actions.any(axis=1)), default=-1) + 1]


def rough_actions(world, steps, seed):
    """Ram the nearest fixture and object in turn, with a jerking wrist and gripper, in `world`."""
    rng, actions, problem = np.random.default_rng(seed), [], world.task.problem

    def offset_to(name):
        middle = np.mean([box.center for box in world.boxes(name)], axis=0)
        return middle - world.snapshot().robot.eef_pos

    kinds = [
        [name for name in world.body_names if name in kind]
        for kind in (problem.fixtures, problem.objects)
    ]
    targets = [min(k, key=lambda name: np.linalg.norm(offset_to(name))) for k in kinds if k]
    for step in range(steps):
        offset = offset_to(targets[step // 40 % len(targets)])
        action = rng.uniform(-1, 1, 7)
        action[:3] = 0.6 * action[:3] + np.clip(25 * offset, -1.3, 1.3)
        action[3:6] *= step % 7 != 0  # Without rotation, the controller keeps its last goal.
        world.step(action)
        actions.append(action)
    return np.array(actions).reshape(-1, 7)


def play_in_world(world, script):
    def read(row):
        now, objects = world.snapshot(), len(script.task.problem.objects)
        found = {part: getattr(now.robot, part) for part in ROBOT_PARTS} | {
            "state": world.state(),
            "success": world.holds(script.task.goal),
            "body_pos": now.body_pos,
            "body_quat": now.body_quat[:objects],
        }
        if row in script.frame_rows:
            found |= {camera: world.render(camera, SIZE) for camera in CAMERAS}
        return found

    world.use_collisions(script.collisions)
    world.start(*script.start)
    if script.control == "absolute":
        world.use_absolute_actions()
    rows = [read(0)]
    for action in script.actions:
        world.step(action)
        rows.append(read(len(rows)))
    return rows


def play_in_libero(script, edit_xml=lambda xml: xml):
    """In a newly built OffScreenRenderEnv. Frames that nothing will compare are left blank."""
    env = import_libero_envs().OffScreenRenderEnv(
        bddl_file_name=str(script.task.bddl_path), camera_heights=SIZE, camera_widths=SIZE
    )
    trial, env_seed, settle_steps, settle_action = script.start
    flag = '<option><flag nativeccd="disable"/></option>' * (script.collisions == "libccd")
    env.env.set_xml_processor(lambda xml: edit_xml(xml).replace("</mujoco>", f"{flag}</mujoco>"))
    env.seed(env_seed)
    env.reset()
    render, blank = functools.partial(type(env.sim).render, env.sim), np.zeros((SIZE, SIZE, 3))

    def read(row, observation):
        objects, fixtures = env.env.objects_dict, env.env.fixtures_dict
        fixed = [env.sim.data.body_xpos[env.env.obj_body_id[name]].copy() for name in fixtures]
        found = {part: observation[f"robot0_{part}"] for part in ROBOT_PARTS} | {
            "state": env.get_sim_state(),
            "success": env.check_success(),
            "body_pos": [observation[f"{name}_pos"] for name in objects] + fixed,
            "body_quat": [observation[f"{name}_quat"] for name in objects],
        }
        if row in script.frame_rows:
            found |= {ours: observation[f"{theirs}_image"] for ours, theirs in CAMERAS.items()}
        return found

    rows = []
    moves = [None, *[np.array(settle_action, float)] * settle_steps, *script.actions]
    for row, action in enumerate(moves, start=-settle_steps):
        env.sim.render = render if row in script.frame_rows else lambda **_: blank
        if row == 1 and script.control == "absolute":
            env.env.robots[0].controller.use_delta = False
        if action is None:
            observation = env.set_init_state(script.task.init_states[trial])
        else:
            observation = env.step(action)[0]
        if row >= 0:
            rows.append(read(row, observation))
    del env.sim.render, render  # Else the renderer would outlive close().
    env.close()
    return rows


def assert_same_bits(ours, expected):
    """`ours` may lack the frames."""
    for row, (found, wanted) in enumerate(zip(ours, expected, strict=True)):
        for name, value in found.items():
            value, other = np.asarray(value), np.asarray(wanted[name])
            assert (value.shape, value.dtype) == (other.shape, other.dtype), f"{name}, row {row}"
            same = value.tobytes() == other.tobytes()
            assert same, f"{name} differs in {np.sum(value != other)} places at row {row}"
