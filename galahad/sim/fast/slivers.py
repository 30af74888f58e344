"""Ask GL whether a mesh has a sliver that it draws in some batches of faces and not in others.

Mesa drops back faces before snapping their vertices if their batch needs clipping, and else after
it. So whether a sliver that snapping turns round is drawn depends on the faces batched with it, and
its mesh must be drawn whole. Few slivers are like that, and only GL's own rounding tells which.
"""

import mujoco
import numpy as np

OUT_OF_VIEW = 1e6
"""Metres. A face this far away has its batch clipped."""


def depend_on_their_batch(
    suspects: list[tuple[mujoco.MjvGeom, np.ndarray]],
) -> list[bool]:
    """For each geom with the (n, 3, 3) corners of its slivers, whether one of those does.

    GL must be as `mjr_render` leaves it for the view. This draws over the frame.
    """
    from OpenGL import GL

    queries = GL.glGenQueries(2 * len(suspects)).reshape(-1, 2)
    GL.glDisable(GL.GL_DEPTH_TEST)
    GL.glEnableClientState(GL.GL_VERTEX_ARRAY)
    for (geom, corners), pair in zip(suspects, queries, strict=True):
        vertices = np.full((len(corners), 6, 3), OUT_OF_VIEW, np.float32)
        vertices[:, :3] = corners
        GL.glVertexPointer(3, GL.GL_FLOAT, 0, vertices)
        # The same calls as MuJoCo's, so that the matrix has the same bits.
        rotation = np.eye(4, dtype=np.float32)
        rotation[:3, :3] = geom.mat.T
        GL.glPushMatrix()
        GL.glTranslatef(*geom.pos)
        GL.glMultMatrixf(rotation)
        # Each sliver is a batch: first alone, and then with a face that is out of view.
        starts = 6 * np.arange(len(corners), dtype=np.int32)
        for query, count in zip(pair, (3, 6), strict=True):
            GL.glBeginQuery(GL.GL_SAMPLES_PASSED, query)
            GL.glMultiDrawArrays(GL.GL_TRIANGLES, starts, np.full_like(starts, count), len(starts))
            GL.glEndQuery(GL.GL_SAMPLES_PASSED)
        GL.glPopMatrix()
    GL.glDisableClientState(GL.GL_VERTEX_ARRAY)
    samples = [[GL.glGetQueryObjectuiv(q, GL.GL_QUERY_RESULT) for q in pair] for pair in queries]
    GL.glDeleteQueries(queries.size, queries.ravel())
    return [alone != clipped for alone, clipped in samples]
