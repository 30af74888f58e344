# A transformers model in the worker's own process, which needs the `vlm` extra.
_target_: galahad.verifiers.backends.LocalModel
model: HuggingFaceTB/SmolVLM-256M-Instruct  # A name on the hub, or a folder. This one is weak.
revision: main  # A branch, tag or commit on the hub.
device: cpu  # cpu, cuda or cuda:N
dtype: bfloat16  # The torch type of its weights.
confidence: tokens  # tokens: the probability of the answer's word. stated: the model writes a number.
max_tokens: 24  # The longest reply.
processor:  # Passed to AutoProcessor.from_pretrained.
  do_image_splitting: false
