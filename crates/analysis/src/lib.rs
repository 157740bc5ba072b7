//! Statistics over observations.
