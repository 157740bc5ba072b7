mod claims;
mod fixture;
mod locating;
mod reports;
mod templates;
