//! Names for the parts of a system. They are drawn apart from the fault, so none gives it away.

use std::collections::BTreeSet;

use super::random::Random;

const NOUNS: &str = "account address archive asset audit badge basket batch billing bundle campaign carrier \
    channel claim comment contract coupon courier credit customer device digest dispatch document draft \
    driver estimate event export feed fleet folder forecast grade identity invoice label lease ledger lesson \
    listing loan locker media member meter offer parcel partner patient payout permit playlist policy \
    profile ranking receipt refund report review reward roster schedule search session shift stock survey \
    tariff tax ticket timeline transfer trip upload vehicle venue voucher wallet warehouse";
const VERBS: &str = "get list create update check find resolve submit confirm preview sync count";

pub struct Names {
    taken: BTreeSet<String>,
    /// One system names all its services alike.
    service_pattern: &'static str,
}

impl Names {
    pub fn new(random: &mut Random) -> Self {
        let service_pattern = random.pick(&["*", "*", "*-service", "*-api", "*svc", "app-*", "*_server"]);
        Self { taken: BTreeSet::new(), service_pattern }
    }

    pub fn service(&mut self, random: &mut Random) -> String {
        self.unique(self.service_pattern, random)
    }

    /// Puts a noun in place of the star, or two if that name is taken.
    pub fn unique(&mut self, pattern: &str, random: &mut Random) -> String {
        let mut name = pattern.replace('*', noun(random));
        while !self.taken.insert(name.clone()) {
            name = pattern.replace('*', &format!("{}-{}", noun(random), noun(random)));
        }
        name
    }
}

pub fn noun(random: &mut Random) -> &'static str {
    word(NOUNS, random)
}

pub fn verb(random: &mut Random) -> &'static str {
    word(VERBS, random)
}

pub fn capitalised(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

/// Random characters, from the alphabet that Kubernetes uses in the names of pods.
pub fn suffix(length: usize, random: &mut Random) -> String {
    (0..length).map(|_| char::from(random.pick(b"bcdfghjklmnpqrstvwxz2456789"))).collect()
}

fn word(words: &'static str, random: &mut Random) -> &'static str {
    random.choose(words.split(' ')).expect("the list has words")
}

/// The program on a host that is no part of the system, and now and then takes CPU.
pub fn batch_program(host: usize) -> String {
    format!("cron{host}")
}
