//! A sender may cut alerts from a notification. While those can still be firing, their incident stays open.

use std::collections::BTreeSet;

use inquest_core::{Alert, AlertStatus};
use jiff::{SignedDuration, Timestamp};

use super::{Accepted, Engine};
use crate::{journal::Result, state::Record};

/// A sender repeats a firing group every four hours by default. After more silence than that, it has ended.
const MAX_SILENCE: SignedDuration = SignedDuration::from_hours(5);

/// The sender's group that a notification is about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AlertGroup {
    pub key: String,
    /// Whether alerts that the notification leaves out may be firing.
    pub has_cut_alerts: bool,
}

impl Engine {
    pub fn accept_all(
        &mut self,
        alerts: &[Alert],
        group: Option<&AlertGroup>,
        now: Timestamp,
    ) -> Result<Vec<Accepted>> {
        if let Some(group) = group.filter(|group| group.has_cut_alerts) {
            self.hold_open(alerts, &group.key, now)?;
        }
        let accepted = alerts.iter().map(|alert| self.accept(alert, now)).collect::<Result<_>>()?;
        if let Some(group) = group.filter(|group| !group.has_cut_alerts) {
            for id in self.journal.held_open_by(&group.key)? {
                let Some(mut record) = self.journal.record(id)? else { continue };
                if record.cut_groups.remove(&group.key).is_some() {
                    self.resolve_if_over(&mut record, now, now)?;
                    self.update(record, now)?;
                }
            }
        }
        Ok(accepted)
    }

    /// Holds the incidents that these alerts could resolve, and renews the group's other holds.
    fn hold_open(&mut self, alerts: &[Alert], group: &str, now: Timestamp) -> Result<()> {
        let mut incidents = BTreeSet::from_iter(self.journal.held_open_by(group)?);
        for alert in alerts.iter().filter(|alert| alert.status == AlertStatus::Resolved) {
            incidents
                .extend(self.journal.firing_episodes(alert, alert.starts_at)?.into_iter().map(|(_, id)| id));
        }
        for id in incidents {
            let Some(mut record) = self.journal.record(id)? else { continue };
            record.cut_groups.insert(group.to_owned(), now + MAX_SILENCE);
            self.journal.link_cut_group(id, group)?;
            self.journal.save(&record)?;
        }
        Ok(())
    }

    pub(super) fn expire_holds(&mut self, record: &mut Record, now: Timestamp) -> Result<()> {
        if record.cut_groups.extract_if(.., |_, until| *until <= now).count() > 0 {
            self.resolve_if_over(record, now, now)?;
        }
        Ok(())
    }
}
