//! Incidents, actions, the journal, the outbox and the ledger.
