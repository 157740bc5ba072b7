//! A small real shop that can be broken: gateway → checkout → payment and inventory, and a mailer behind a
//! queue. Each instance is a process.
//!
//! Invariant: it shares no code with the investigator and speaks only OTLP and webhooks to it. No span, log,
//! metric or alert names a fault.

mod admin;
mod alarm;
mod books;
mod broker;
mod chaos;
mod cli;
mod disk;
mod fault;
mod fleet;
mod platform;
mod protocol;
mod providers;
mod relay;
mod scenario;
mod service;
mod shop;
mod shoppers;

pub use alarm::{Alert, Rule};
pub use books::Summary;
pub use chaos::Injected;
pub use cli::{Command, USUAL_ADMIN};
pub use fault::Fault;
pub use fleet::Launcher;
pub use protocol::{Defect, Service, Stores};
pub use providers::Trouble;
pub use relay::Backend;
pub use scenario::{Plan, Prelude, Scenario};
pub use shop::{Config, Shop};

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under a lock")
}
