# Blends other textures into the floor, the walls and the table. A level is 20 %.
_target_: galahad.experiment.perturb.Texture
level: 3  # The strength, from 0 to 5. Level 0 changes nothing.
