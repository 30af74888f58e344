# A tiny checkpoint of each lerobot type, against lerobot's own evaluation loop.
make install-extras
# Kept apart, since diffusers needs an older huggingface-hub than .venv-extras has.
apart=.venv-extras/diffusers
$BIN/uv pip install -q --python $EXTRAS/python --no-deps --target $apart \
  diffusers==0.39.0 huggingface-hub==1.33.0 importlib-metadata==10.2.0 lazy-importer==0.1.0
PYTHONPATH=$apart $EXTRAS/pytest -p no:huggingface_hub -m long -rP tests/policies/lerobot/test_parity.py
