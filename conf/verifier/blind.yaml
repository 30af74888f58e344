# Two calls: one is shown a crop and asked only what is there, and one matches that with the phrase.
defaults:
  - backend: endpoint
  - _self_

_target_: galahad.verifiers.live.Blind
threshold: 0.7  # The least confidence at which a refutation reaches the policy.
max_calls: 12  # The most calls in an episode. A check past it is recorded as an error.

gates:
  # Which gates set off a check. docs/agents.md describes them.
  use: [carried, rejected, arriving]
  carried_steps: 10  # Steps in a row with a belief that nothing measured.
  same_place: 0.05  # Metres: positions nearer than this are one place.
  approach_steps: 5  # For a policy that declares no belief: steps over which the hand is watched.
  approach_gain: 0.005  # Metres: a hand that moved this far sideways in them is heading somewhere.

crop:
  camera: agentview  # agentview or wrist.
  render_size: 1024  # The side of the whole frame, in pixels.
  width: 0.2  # The crop's width in metres, at the object's distance from the camera.
