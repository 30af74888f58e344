# @package policy
prompt_suffix: ""  # Added to the system prompt as it is.

client:
  _target_: galahad.policies.chat.ChatClient
  base_url: ???  # Of an OpenAI-compatible endpoint, such as http://127.0.0.1:8080/v1.
  model: ???  # The endpoint's name for the model.
  api_key_env: null  # The name of the environment variable that holds the key.
  timeout: 240  # Seconds, for each attempt.
  retries: 2  # A rate limit uses none. +policy.client.rate_limit_wait=300 is how long it may last.
  parameters: {}  # Sent with each call, such as +policy.client.parameters.max_tokens=2048.
