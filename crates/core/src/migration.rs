//! Brings a report that an earlier Inquest stored up to today's format.
//!
//! A step works on JSON, so that it stays right when the types change again.

use serde_json::{Value, json};

/// The first turns format 1 into 2, and so on. To change the format, add a step.
const STEPS: [fn(&mut Value); 1] = [add_entities];

/// The version of the stored report.
pub const REPORT_FORMAT: u32 = STEPS.len() as u32 + 1;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("it has no `format` field; `inquest investigate --json` makes a report")]
    Missing,
    #[error("its format is {0} and this version reads {REPORT_FORMAT}; upgrade inquest")]
    Newer(u64),
}

/// What is malformed stays as it is, for the reader of the result to refuse.
pub fn migrate_report(mut report: Value) -> Result<Value, FormatError> {
    let format = report["format"].as_u64().ok_or(FormatError::Missing)?;
    if format > u64::from(REPORT_FORMAT) {
        return Err(FormatError::Newer(format));
    }
    for step in &STEPS[format.saturating_sub(1) as usize..] {
        step(&mut report);
    }
    report["format"] = REPORT_FORMAT.into();
    Ok(report)
}

/// Format 1 knew only services. This gives an object with a `service` the `entity` that it stood for.
pub fn add_service_entity(object: &mut Value) {
    if let Some(name) = object["service"].as_str() {
        object["entity"] = json!({ "kind": "service", "name": name });
    }
}

fn add_entities(report: &mut Value) {
    for list in ["suspects", "actions"] {
        objects(report, list).for_each(add_service_entity);
    }
    report.get_mut("symptom").into_iter().for_each(add_service_entity);
    if let Some(name) = report["subject"]["service"].as_str() {
        report["subject"]["entities"] = json!([{ "kind": "service", "name": name }]);
    }
    for call in objects(report, "calls") {
        call["caller_kind"] = "service".into();
        call["callee_kind"] = "service".into();
    }
    for change in objects(report, "changes") {
        let kind = match change["detail"].as_str().and_then(|detail| detail.split_once(':')) {
            Some(("deploy", _)) => "deploy",
            Some(("flag", _)) => "flag",
            Some(("new instance", _)) => "restart",
            _ => "other",
        };
        change["kind"] = kind.into();
    }
}

fn objects<'a>(report: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
    report.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_report_is_left_for_its_reader_to_refuse() {
        let odd = json!({ "format": 1, "suspects": [7, { "service": 7 }], "calls": ["a"], "changes": {}, "subject": [] });
        let mut migrated = migrate_report(odd.clone()).unwrap();
        migrated["format"] = 1.into();
        assert_eq!(migrated, odd);
        assert_eq!(migrate_report(json!([])), Err(FormatError::Missing));
        assert_eq!(migrate_report(json!({ "format": 99 })), Err(FormatError::Newer(99)));
    }

    #[test]
    fn a_report_of_today_is_not_touched() {
        let report = json!({ "format": REPORT_FORMAT, "calls": [{ "callee_kind": "database" }] });
        assert_eq!(migrate_report(report.clone()), Ok(report));
    }
}
