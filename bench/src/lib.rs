//! Measures Inquest from outside.
//!
//! Invariant: the product runs as its real binary and is never shown the truth. Scores read structured
//! fields, never prose, and a run that fails is a miss.

pub mod process;
