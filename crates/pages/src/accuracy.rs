//! How often people said that a report was right, by how sure it had been.

use std::collections::BTreeMap;

use inquest_core::{Unit, format::quantity};
use inquest_oncall::{Certainty, FeedbackCount};
use maud::{Html, html};

const ROWS: [(Certainty, &str); 5] = [
    (Certainty::High, "A cause, with high confidence"),
    (Certainty::Medium, "A cause, with medium confidence"),
    (Certainty::Low, "A cause, with low confidence"),
    (Certainty::Disputed, "Two causes, disputed"),
    (Certainty::NoCause, "No cause"),
];

pub fn page(counts: &BTreeMap<Certainty, FeedbackCount>) -> Html {
    let all = FeedbackCount {
        right: counts.values().map(|count| count.right).sum(),
        wrong: counts.values().map(|count| count.wrong).sum(),
    };
    html! {
        div.heading { h1 { "How often Inquest was right" } }
        section.card {
            @if counts.is_empty() {
                p.empty { "No report has been judged yet. Mark one right or wrong on its page." }
            } @else {
                table.accuracy {
                    thead { tr { th { "The report named" } @for name in ["Right", "Wrong", "Share"] { th.figure { (name) } } } }
                    tbody { @for (certainty, name) in ROWS { (row(name, counts.get(&certainty).copied().unwrap_or_default())) } }
                    tfoot { (row("All", all)) }
                }
                p.note {
                    "Only reports that someone judged are counted, each as it stood then. "
                    a href="/?q=marked+wrong" { "See those marked wrong" } "."
                }
            }
        }
    }
}

fn row(name: &str, FeedbackCount { right, wrong }: FeedbackCount) -> Html {
    let share =
        (right + wrong > 0).then(|| quantity(f64::from(right) / f64::from(right + wrong), Unit::Share));
    html! { tr { td { (name) } td.figure { (right) } td.figure { (wrong) } td.figure { (share.as_deref().unwrap_or("–")) } } }
}
