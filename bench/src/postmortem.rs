//! The impact in a postmortem, read as a person would read it, against the shop's books.

use demo_shop::Summary;

/// Each figure must be within this share of the books'.
pub const TOLERANCE: f64 = 0.05;

/// The largest relative error among failed requests, users, tenants and money. One that is missing counts as zero.
pub fn worst_error(postmortem: &str, books: &Summary) -> f64 {
    let impact = postmortem.lines().find_map(|line| line.strip_prefix("- **Impact:** ")).unwrap_or_default();
    let number = |word: &str| word.replace(',', "").parse::<f64>().ok();
    // The shop's books add its currencies up as they are.
    let sum = |part: &str| part.split(' ').filter_map(number).sum::<f64>();
    let first = |part: &str| part.split(' ').find_map(number).unwrap_or(0.0);
    let part = |word: &str| impact.split(", ").find(|part| part.contains(word)).unwrap_or_default();
    let figures = [
        (first(part(" failed")), books.failed_requests as f64),
        (first(part(" user")), books.users as f64),
        (first(part(" tenant")), books.tenants as f64),
        (sum(part(" in value")), books.money),
    ];
    figures.into_iter().map(|(said, booked)| (said - booked).abs() / booked.max(1.0)).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frozen_or_missing_impact_is_far_off() {
        let books =
            Summary { failed_requests: 2083, users: 500, tenants: 6, money: 3000.0, ..Summary::default() };
        let with = |failed| {
            let rest = "of 4,000 observed requests, 500 users, 6 tenants, 1,000 EUR + 2,000 USD in value";
            worst_error(
                &format!("# Incident\n- **Impact:** {failed} failed {rest}, as of 03:04:05 UTC"),
                &books,
            )
        };
        assert_eq!((with("2,083"), worst_error("", &books)), (0.0, 1.0));
        assert!(with("54") > 0.9);
    }
}
