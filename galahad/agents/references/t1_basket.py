"""Put the object that the instruction names in the basket, with locate(). It follows a swap."""

import robot

CARRYING_HEIGHT = 0.3


def named_object() -> str:
    words = robot.state().instruction.lower()
    groceries = [name for name in robot.objects() if name != "basket_1"]
    return next(name for name in groceries if " ".join(name.split("_")[:-1]) in words)


def put_in_basket(name: str) -> None:
    thing, basket = robot.locate(name), robot.locate("basket_1")
    robot.declare_target(" ".join(name.split("_")[:-1]), thing.center)
    x, y, top = *thing.center[:2], thing.high[2]
    robot.move_to([x, y, max(top + 0.05, 0.19)], robot.GRIPPER_DOWN, tolerance=0.01)
    robot.move_to([x, y, max(top - 0.03, 0.012)], tolerance=0.008)
    robot.close_gripper()
    robot.move_to([x, y, CARRYING_HEIGHT], tolerance=0.03)
    robot.move_to([*basket.center[:2], CARRYING_HEIGHT], tolerance=0.015)
    robot.move_to([*basket.center[:2], basket.high[2]], tolerance=0.02)
    robot.open_gripper()
    robot.wait(5)


while True:
    try:
        if robot.check_grasp().holding:
            robot.open_gripper()
        put_in_basket(named_object())
        robot.finish(True)
    except robot.Interrupted as news:
        print(news)
