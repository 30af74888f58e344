_target_: galahad.sim.contract.Contract
name: galahad
render_size: 256
settle_steps: 50
settle_action: [0, 0, 0, 0, 0, 0, 0]
chunk_size: 10
max_steps: 400
post_done: 20
language: bddl
