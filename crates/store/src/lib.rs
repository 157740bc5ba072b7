//! The embedded OTLP store.
