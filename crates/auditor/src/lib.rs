//! Checks claims against evidence.
