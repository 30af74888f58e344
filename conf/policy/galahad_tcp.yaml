# A server of phi-monster's Galahad project.
defaults:
  - override /env@_global_.env: galahad

_target_: galahad.policies.remote.galahad_tcp.GalahadTcpClient
host: 127.0.0.1  # The server's name or address.
port: 5555  # The server's port.
timeout: 300  # Seconds for each reply. The first may include loading the model.
server_queue: 10  # How many actions the server takes from one inference.
cameras:  # The server's name for each camera; null sends none.
  agentview: image
  wrist: wrist
zero_state: false  # Send zeros. A server with ZERO_STATE=1 zeroes the state itself.
has_memory: false  # Whether the model remembers earlier queries.
require: {}  # Values that the serving record must have, such as {zero_state: true}.
