//! Turns secrets and personal data into placeholders.
