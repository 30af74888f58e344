"""Language-model agents as policies: one that writes programs, and one that calls tools."""
