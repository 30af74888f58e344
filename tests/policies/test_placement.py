import numpy as np
from scipy.spatial.transform import Rotation

from galahad.policies.scripted.grasping import site_at
from galahad.sim.observation import Thing
from galahad.sim.world import Box


def test_a_basket_has_a_place_for_an_object_however_it_lies():
    """A learner may knock it over, and the expert is still asked."""
    for quat in np.random.default_rng(0).normal(size=(300, 4)):
        box = Box(np.zeros(3), Rotation.from_quat(quat).as_matrix(), np.array([0.06, 0.06, 0.07]))
        region = Thing("region", False, box.center, None, [box], np.zeros(2, bool))
        assert len(site_at(region, leave_room=True).spots)
