"""Draw moments of the physics-only model."""

import mujoco

from galahad.sim.cameras import Renderer


class FastRenderer(Renderer):
    def _place_geoms(self) -> None:
        """MuJoCo centres each mesh on its own mass, so a stub's pose is not its mesh's."""
        model, data = self._model, self._data
        for geom in range(model.ngeom):
            mujoco.mj_local2Global(
                data,
                data.geom_xpos[geom],
                data.geom_xmat[geom],
                model.geom_pos[geom],
                model.geom_quat[geom],
                model.geom_bodyid[geom],
                model.geom_sameframe[geom],
            )
