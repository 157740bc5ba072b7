//! Ready-made allow-lists.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::ToolConfig;
use crate::{
    Fault,
    client::Memory,
    grafana,
    source::{Dialect, Source},
};

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    Loki,
    Tempo,
}

/// The operator's own tools, those of the chosen presets, and on SigNoz an alert's rule and history.
pub async fn allowed(source: &Source, memory: &Memory) -> Result<BTreeMap<String, ToolConfig>, Fault> {
    let mut lists = Vec::new();
    if source.dialect().await? == Some(Dialect::Signoz) {
        lists.push(json!({
            "signoz_get_alert": {"hide": ["searchContext"]},
            "signoz_get_alert_history": {"start": "start", "end": "end", "time_format": "milliseconds", "hide": ["searchContext"]},
        }));
    }
    for preset in &source.config.presets {
        let uid = async |kind| {
            grafana::datasource(source.caller(Dialect::Grafana, memory), &source.config, kind).await
        };
        lists.push(match preset {
            Preset::Loki => {
                let fixed = json!({"datasourceUid": uid("loki").await?});
                let timed = json!({"start": "startRfc3339", "end": "endRfc3339", "fixed": fixed});
                // Only a query for metrics can hold a range or an offset, and it never begins with a selector.
                let mut lines = timed.clone();
                lines["must_match"] = json!({"logql": r"^\s*\{"});
                lines["hide"] = json!(["queryType", "stepSeconds", "format"]);
                json!({"query_loki_logs": lines, "query_loki_patterns": lines, "list_loki_label_names": timed, "list_loki_label_values": timed})
            }
            Preset::Tempo => {
                let fixed = json!({"datasourceUid": uid("tempo").await?});
                let timed = json!({"start": "start", "end": "end", "fixed": fixed});
                json!({"search_tempo_traces": timed, "query_tempo_metrics": timed, "get_tempo_trace": {"fixed": fixed}})
            }
        });
    }
    let mut tools = BTreeMap::new();
    for list in lists {
        tools.extend(
            serde_json::from_value::<BTreeMap<String, ToolConfig>>(list)
                .expect("the presets are well formed"),
        );
    }
    tools.extend(source.config.tools.clone());
    Ok(tools)
}
