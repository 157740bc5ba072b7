mod claims;
mod fixture;
mod reports;
