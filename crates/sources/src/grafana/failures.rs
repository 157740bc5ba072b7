//! Which series of span metrics count [failed](inquest_core::status) spans.

use inquest_core::{field, status};

use super::labels::Labels;

/// Newer Collectors call the label `otel_status_code`, and leave the prefix off its values.
const STATUS_KEYS: &[&str] = &["status.code", "otel.status_code"];
const ERROR: &str = "(STATUS_CODE_)?ERROR";
const OK: &str = "(STATUS_CODE_)?OK";

/// The alternatives of a selection of the spans that failed, or of those that did not.
/// Response codes count only where they were made dimensions of the span metrics.
pub fn alternatives(labels: &Labels, failed: bool) -> Vec<Vec<String>> {
    let matchers = |keys: &[&str], operator: &str, pattern: &str| -> Vec<String> {
        let known = keys.iter().filter_map(|key| labels.label(&format!("{}{key}", field::ATTRIBUTE)).ok());
        known.map(|label| format!("{label}{operator}\"{pattern}\"")).collect()
    };
    let grpc: Vec<String> =
        status::GRPC_FAULTS.iter().map(|(number, name)| format!("{number}|{name}")).collect();
    let on_faults = |operator| {
        [matchers(status::HTTP_KEYS, operator, "5.."), matchers(status::GRPC_KEYS, operator, &grpc.join("|"))]
            .concat()
    };
    let if_unset = |more: Vec<String>| [matchers(STATUS_KEYS, "!~", &format!("{ERROR}|{OK}")), more].concat();

    let by_status =
        matchers(STATUS_KEYS, "=~", if failed { ERROR } else { OK }).into_iter().map(|its| vec![its]);
    let by_code = if failed {
        on_faults("=~").into_iter().map(|fault| if_unset(vec![fault])).collect()
    } else {
        vec![if_unset(on_faults("!~"))]
    };
    by_status.chain(by_code).collect()
}
