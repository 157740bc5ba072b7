//! The store as its users meet it: files and requests in, answers out.

mod files;
mod mcp;
mod meaning;
mod metrics;
mod model;
mod overload;
mod persistence;
mod receiver;
mod rollups;
mod sampling;
mod support;
