# Any OpenAI-compatible endpoint that takes images.
_target_: galahad.verifiers.backends.Endpoint
base_url: null  # Its address, such as http://127.0.0.1:8080/v1.
model: null  # The endpoint's name for the model. For `local`, a name on the hub or a folder.
api_key_env: null  # The name of the environment variable with the key; null sends none.
confidence: stated  # stated: the model writes a number. tokens: from the endpoint's logprobs.
timeout: 60  # Seconds for each attempt.
retries: 2  # Further attempts after one has failed.
# Sent with every request; null leaves one out. If a model refuses these values or reasons past 64
# tokens, they are relaxed, up to +verifier.backend.reasoning_tokens=8192.
parameters:
  temperature: 0
  max_tokens: 64
