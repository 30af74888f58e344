# Train both tiny networks and measure them. ARGS may be --train-only or --shipped. It resumes.
make install-extras
$EXTRAS/python -m study full "$@"
