//! The two error rates in `docs/privacy.md`. To see them: `cargo test -p inquest-redact corpus -- --nocapture`.

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::redactor;

/// Each form is tried with this many values.
const FILLINGS: usize = 3;
/// A secret has leaked if this many of its characters in a row are left.
const LEAKED_RUN: usize = 4;

const LOWER: &str = "abcdefghijklmnopqrstuvwxyz0123456789";
const MIXED: &str = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const HEX: &str = "0123456789abcdef";

/// Words that say they are fake, or characters drawn from a seed.
fn made_up(slot: &str, filling: usize, random: &mut StdRng) -> String {
    let mut draw = |alphabet: &str, length| -> String {
        (0..length).map(|_| char::from(alphabet.as_bytes()[random.random_range(0..alphabet.len())])).collect()
    };
    match (slot, filling) {
        ("password", 0) => "bogusfake".to_owned(),
        ("password", 1) | ("chosen", 0) => "Bogus4fake".to_owned(),
        ("password", _) => "b0gus!&f@ke#,w/9z".to_owned(),
        ("chosen", 1) => "bogusfake77".to_owned(),
        ("chosen", _) => draw(MIXED, 12),
        ("token", 0) | ("hex", _) => draw(HEX, 32),
        ("token", 1) => draw(LOWER, 20),
        ("token" | "random", _) => draw(MIXED, 32),
        ("base64", _) => draw(&format!("{MIXED}+/"), 42) + "==",
        ("uuid", _) => [8, 4, 4, 4, 12].map(|length| draw(HEX, length)).join("-"),
        _ => panic!("no slot is called {slot}"),
    }
}

pub fn lines(corpus: &str) -> impl Iterator<Item = String> {
    corpus.lines().filter(|line| !line.starts_with("# ")).map(|line| line.replace('⏎', "\n"))
}

/// Each form with its slots filled, and the secrets that went into it.
pub fn filled(corpus: &str) -> Vec<(String, Vec<String>)> {
    let mut random = StdRng::seed_from_u64(1);
    let fill = |(form, filling): (String, usize)| {
        let mut parts: Vec<String> = form.split(['‹', '›']).map(str::to_owned).collect();
        let slots = parts.iter_mut().skip(1).step_by(2);
        let secrets = slots.map(|slot| {
            *slot = made_up(slot, filling, &mut random);
            slot.clone()
        });
        let secrets = secrets.collect();
        (parts.concat(), secrets)
    };
    lines(corpus)
        .flat_map(|form| (0..FILLINGS).map(move |filling| (form.clone(), filling)))
        .map(fill)
        .collect()
}

/// The redacted lines that still show a secret.
fn leaks(name: &str, corpus: &str) -> Vec<String> {
    let lines = filled(corpus);
    let leaks: Vec<String> = lines
        .iter()
        .filter_map(|(line, secrets)| {
            let redacted = redactor().text(line);
            // A run may also occur in the form itself.
            let mut runs = secrets
                .iter()
                .flat_map(|secret| (LEAKED_RUN..=secret.len()).map(|end| &secret[end - LEAKED_RUN..end]));
            let form = secrets.iter().fold(line.clone(), |form, secret| form.replace(secret, " "));
            runs.any(|run| redacted.contains(run) && !form.contains(run)).then_some(redacted)
        })
        .collect();
    println!("{name}: {} of {} leak {leaks:#?}", leaks.len(), lines.len());
    leaks
}

/// The redacted lines that lost something.
fn masked(name: &str, corpus: &str) -> Vec<String> {
    let masked: Vec<String> = lines(corpus)
        .filter_map(|line| Some(redactor().text(&line)).filter(|after| *after != line))
        .collect();
    println!("{name}: {} of {} are masked {masked:#?}", masked.len(), lines(corpus).count());
    masked
}

/// The bounds are the published counts. Lower them, and the docs' figures, when a rule improves.
#[test]
fn the_lines_that_the_rules_were_made_for_fare_no_worse_than_published() {
    let leaks = leaks("secrets", include_str!("corpus/secrets.txt"));
    let masked = masked("ordinary", include_str!("corpus/ordinary.txt"));
    assert!(leaks.len() <= 9 && masked.len() <= 11);
    assert!(!masked.concat().contains("[secret:"), "an ordinary line must not seem to log a secret");
}

#[test]
fn unseen_lines_fare_no_worse_than_published() {
    let leaks = leaks("unseen secrets", include_str!("corpus/unseen-secrets.txt"));
    let masked = masked("unseen ordinary", include_str!("corpus/unseen-ordinary.txt"));
    assert!(leaks.len() <= 17 && masked.len() <= 7);
}
