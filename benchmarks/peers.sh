# vla-eval's server, openpi's client, TensorFlow's images, and our one-file server on Python 3.8.
scripts/install-peers.sh vla-eval openpi-client tensorflow-cpu old-python
$BIN/pytest -m long -rP tests/peers
STANDALONE_PYTHON=$PWD/.venv-peers/old-python/bin/python $BIN/pytest tests/policies/remote/test_standalone.py
