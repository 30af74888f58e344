"""Which of MuJoCo's geoms make up each of LIBERO's objects, and what follows from that."""

from typing import Any

import mujoco
import numpy as np

from galahad.errors import unknown
from galahad.sim.world import Box


class Bodies:
    """The movable objects and fixtures of one LIBERO env, by index into `names`."""

    def __init__(self, env: Any) -> None:
        model = env.sim.model._model
        self.names: tuple[str, ...] = (*env.objects_dict, *env.fixtures_dict)
        self.root_ids = np.array([env.obj_body_id[name] for name in self.names])
        self.regions: tuple[str, ...] = tuple(env.object_sites_dict)

        # One entry more than there are geoms, so that a geom id of -1 gives -1.
        self.body_of_geom = np.full(model.ngeom + 1, -1)
        for index, root in enumerate(self.root_ids):
            self.body_of_geom[:-1][model.body_rootid[model.geom_bodyid] == root] = index
        self._finger_of_geom = np.full(model.ngeom, -1)
        for index, finger in enumerate(("left_finger", "right_finger")):
            for geom in env.robots[0].gripper.important_geoms[finger]:
                self._finger_of_geom[model.geom(geom).id] = index

    def finger_contact(self, data: mujoco.MjData) -> np.ndarray:
        """(bodies, 2) bool: whether the left and the right finger touch each body."""
        pairs = data.contact.geom
        fingers, bodies = self._finger_of_geom[pairs], self.body_of_geom[pairs[:, ::-1]]
        touching = (fingers >= 0) & (bodies >= 0)
        contact = np.zeros((len(self.names), 2), bool)
        contact[bodies[touching], fingers[touching]] = True
        return contact

    def boxes(self, model: mujoco.MjModel, data: mujoco.MjData, name: str) -> list[Box]:
        if name in self.regions:
            site = data.site(name)
            half_size = model.site(name).size.copy()
            return [Box(site.xpos.copy(), site.xmat.reshape(3, 3).copy(), half_size)]
        if name not in self.names:
            raise unknown("object or region", name, self.names + self.regions)
        own = self.body_of_geom[:-1] == self.names.index(name)
        boxes = []
        for geom in np.flatnonzero(own & (model.geom_group == 0)):
            rotation = data.geom_xmat[geom].reshape(3, 3).copy()
            offset, half_size = model.geom_aabb[geom].reshape(2, 3).copy()
            boxes.append(Box(data.geom_xpos[geom] + rotation @ offset, rotation, half_size))
        return boxes
