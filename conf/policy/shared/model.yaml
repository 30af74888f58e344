# @package policy
prompt_suffix: ""  # Text to add to the system prompt.

client:
  _target_: galahad.policies.chat.ChatClient
  base_url: ???  # An OpenAI-compatible endpoint, such as http://127.0.0.1:8080/v1.
  model: ???  # The endpoint's name for the model.
  api_key_env: null  # The name of the environment variable that holds the key.
  timeout: 240  # Seconds, for each attempt.
  # Further attempts. A rate limit uses none, and may last +policy.client.rate_limit_wait=300 seconds.
  retries: 2
  parameters: {}  # Sent with each call, such as +policy.client.parameters.max_tokens=2048.
