mod budgets;
mod errors;
mod server;
mod wire;
