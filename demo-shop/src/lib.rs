//! A small shop with real faults.
