//! Scores and times the product.
