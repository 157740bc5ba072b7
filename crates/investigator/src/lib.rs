//! The sweep, the model loop and playbooks.
