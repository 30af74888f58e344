"""`sim=fast`: LIBERO without the work that nothing reads. No result differs by a bit."""
