//! Brings a journal that an earlier Inquest wrote up to today's format.
//!
//! No step may touch the ledger, whose text is hashed. Reports have a format of their own, and are migrated
//! as they are read.

use inquest_catalog::Catalog;
use inquest_core::{Alert, add_service_entity};
use serde_json::{Value, json};

use super::{IfSound, Journal, Json, Result, incidents::search_text};
use crate::state::Record;

/// The first turns an empty file into format 1, the next that into 2, and so on. To change the format, add a step.
const STEPS: [fn(&Journal) -> Result<()>; 2] = [create, to_format_2];
pub(super) const FORMAT: u32 = STEPS.len() as u32;

impl Journal {
    /// All steps are one transaction, so a crash or a full disk leaves the journal as it was.
    pub(super) fn migrate(&self) -> Result<()> {
        let steps = &STEPS[self.format()? as usize..];
        if steps.is_empty() {
            return Ok(());
        }
        let transaction = self.db.unchecked_transaction()?;
        steps.iter().try_for_each(|step| step(self))?;
        self.db.pragma_update(None, "user_version", FORMAT)?;
        Ok(transaction.commit()?)
    }

    /// Changes the JSON in a column, with one row in memory at a time. A damaged one is left as it is.
    fn rewrite(&self, table: &str, column: &str, change: impl Fn(&mut Value)) -> Result<()> {
        let select = format!("SELECT {column} FROM {table} WHERE id = ?");
        let update = format!("UPDATE {table} SET {column} = ? WHERE id = ?");
        for id in self.rows(&format!("SELECT id FROM {table}"), [], |row| row.get::<_, i64>(0))? {
            if let Some(IfSound(Some(Json(mut value)))) = self.value(&select, [id])? {
                change(&mut value);
                self.run(&update, (Json(value), id))?;
            }
        }
        Ok(())
    }
}

fn create(journal: &Journal) -> Result<()> {
    Ok(journal.db.execute_batch(include_str!("schema.sql"))?)
}

fn to_format_2(journal: &Journal) -> Result<()> {
    journal.db.execute_batch(include_str!("format-2.sql"))?;
    add_entities(journal)?;
    index_for_search(journal)
}

/// Format 1 could find an incident only by its first alert and its summary.
fn index_for_search(journal: &Journal) -> Result<()> {
    for id in journal.rows("SELECT id FROM incidents", [], |row| row.get::<_, i64>(0))? {
        let stored = journal.value("SELECT record FROM incidents WHERE id = ?", [id])?;
        let Some(IfSound(Some(Json::<Record>(mut record)))) = stored else { continue };
        let alerts = journal.rows("SELECT alert FROM alerts WHERE incident = ?", [id], |row| row.get(0))?;
        for IfSound(alert) in alerts {
            alert.iter().for_each(|Json::<Alert>(alert)| record.add_names_of(alert));
        }
        let sql = "UPDATE incidents SET search = ?, record = ? WHERE id = ?";
        journal.run(sql, (search_text(&record), Json(&record), id))?;
    }
    Ok(())
}

/// Format 1 knew only services, and read an alert's service and scope from its labels each time.
fn add_entities(journal: &Journal) -> Result<()> {
    journal.rewrite("incidents", "record", |record| {
        for place in ["/line", "/line/finding/cause"] {
            record.pointer_mut(place).into_iter().for_each(add_service_entity);
        }
        let proposals = record.pointer_mut("/fixes/proposals").and_then(Value::as_array_mut);
        proposals.into_iter().flatten().for_each(add_service_entity);
    })?;
    let catalog = Catalog::built_in();
    journal.rewrite("alerts", "alert", |stored| {
        if let Ok(mut alert) = serde_json::from_value::<Alert>(stored.clone()) {
            catalog.identify(&mut alert);
            (stored["entities"], stored["scope"]) = (json!(alert.entities), json!(alert.scope));
        }
    })
}
