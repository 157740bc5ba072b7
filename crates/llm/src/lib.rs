//! The model client and its budgets.
