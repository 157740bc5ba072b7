//! The only road to telemetry.
