"""`sim=fast`: LIBERO without the work that nothing reads. No result differs by a bit.

Physics steps a model whose textures and visual meshes are stubs (`scenery`), which is reset without
compiling it again (`world`), from a compiled control loop (`control`). Under llvmpipe, a frame
draws only the triangles that can be seen (`culling`), and only where it has changed (`changes`).

Work that looks wasteful stays where the last bits depend on it, such as each `forward()`. Making a
renderer adds one, so LIBERO with a renderer differs from LIBERO without. We follow the first.
"""
