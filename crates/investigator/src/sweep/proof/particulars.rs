//! What happened to a suspect, in words: the statement, who holds the connections, and what a queue takes in and gives out.

use inquest_analysis::{
    Flow, Rates,
    detect::Finding,
    graph::EntityId,
    particulars::{Address, Redelivery, Remark, Statement, Usage},
};
use inquest_core::{Signal, Unit, field};

use super::{Case, Labels, Proof, example, metric, traits};
use crate::sentence::{Sentence, clock, message, name, say};

pub fn statement(case: &Case, whose: EntityId, statement: &Statement) -> Proof {
    let mut labels = Labels::default();
    let whose = labels.name(field::SERVICE, case.name(whose));
    let table = statement.table.as_ref().map(|table| labels.quote("table", table));
    let shape = statement.shape.as_ref().map(|shape| labels.quote_whole("statement", &message(shape)));
    let counts = [("alike", statement.calls.hits), ("harmed", statement.calls.total)];
    let [alike, harmed] = labels.figures(
        case,
        "the statements of harmed calls",
        Signal::Spans,
        Unit::Count,
        counts.map(|(column, count)| (column, count as f64)),
    );
    let what = match (&shape, table) {
        (Some(shape), _) => say!("run {}", shape),
        (None, table) => say!("are on table {}", table.unwrap_or_default()),
    };
    Proof { claim: say!("of {} slow or failed calls at {}, {} {}.", harmed, whose, alike, what), gist: shape }
}

pub fn address(
    case: &Case,
    whose: EntityId,
    Address { host, failed: [there, elsewhere] }: &Address,
) -> Proof {
    let mut labels = Labels::default();
    let (whose, host) = (labels.name(field::SERVICE, case.name(whose)), labels.quote("address", host));
    let counts = [
        ("failed_there", there.hits),
        ("calls_there", there.total),
        ("failed_elsewhere", elsewhere.hits),
        ("calls_elsewhere", elsewhere.total),
    ];
    let [a, b, c, d] = labels.figures(
        case,
        "failed calls by address",
        Signal::Spans,
        Unit::Count,
        counts.map(|(column, count)| (column, count as f64)),
    );
    let claim = say!(
        "since the onset, {} of {} sampled calls to {} at {} failed, against {} of {} at its other addresses.",
        a,
        b,
        whose,
        host,
        c,
        d
    );
    Proof { claim, gist: None }
}

pub fn remark(case: &Case, Remark { line, class }: &Remark) -> Proof {
    let said = example(case, case.name(line.source), line.time, &line.record.text(), Signal::Logs);
    let source = name(case.name(line.source));
    Proof {
        claim: say!("at {}, {} logged {}, which is new.", clock(case.time(line.time)), source, said),
        gist: class.unreachable.then(|| say!("it logged {}", said)),
    }
}

pub fn usage(case: &Case, whose: EntityId, usage: &Usage) -> Proof {
    let mut labels = Labels::default();
    let (whose, resource) =
        (labels.name(field::SERVICE, case.name(whose)), labels.name("resource", usage.resource));
    let marks = usage.most.as_ref().map(|(marks, _)| traits(&mut labels, marks.iter().copied()));
    let counts = [
        ("used", usage.used),
        ("limit", usage.limit),
        ("largest_part", usage.most.as_ref().map_or(0.0, |most| most.1)),
    ];
    let [used, limit, most] =
        labels.figures(case, "the latest readings of a resource", Signal::Metrics, Unit::Count, counts);
    let held = marks.map(|marks| say!(", {} of them with {}", most, marks)).unwrap_or_default();
    Proof {
        claim: say!("{} has {} of its {} {} in use{}.", whose, used, limit, resource, held),
        gist: Some(say!("{} of {} are in use{}", used, limit, held)),
    }
}

/// `producer` is the suspect and what it sends, where it is one that sends more.
pub fn flow(case: &Case, flow: &Flow, producer: Option<(EntityId, Rates)>) -> Proof {
    let mut labels = Labels::default();
    let queue = labels.quote("queue", case.name(flow.queue));
    let sender = producer.map(|(producer, _)| labels.name(field::SERVICE, case.name(producer)));
    let own = producer.map_or(flow.sent, |(_, rates)| rates);
    let rates = [
        ("sent_before", flow.sent[0]),
        ("sent_since", flow.sent[1]),
        ("taken_before", flow.taken[0]),
        ("taken_since", flow.taken[1]),
        ("by_producer_before", own[0]),
        ("by_producer_since", own[1]),
    ];
    let [sent_before, sent, taken_before, taken, own_before, own] =
        labels.figures(case, "messages sent and taken", flow.from, Unit::PerSecond, rates);
    let gist = say!(
        "messages arrive at {} and are taken at {}, against {} and {} before",
        sent,
        taken,
        sent_before,
        taken_before
    );
    let gist = if flow.has_unseen_sender() {
        say!(
            "messages are taken at {}, against {} before, and traced senders account for only {}",
            taken,
            taken_before,
            sent
        )
    } else {
        gist
    };
    let sampled = if flow.from == Signal::Spans { say!(", in the sample") } else { say!("") };
    let by = sender.map(|sender| say!(" Sampled sends by {} went from {} to {}.", sender, own_before, own));
    Proof { claim: say!("in {}, {}{}.{}", queue, gist, sampled, by.unwrap_or_default()), gist: Some(gist) }
}

pub fn redelivery(
    case: &Case,
    consumer: EntityId,
    Redelivery { message_id, deliveries }: &Redelivery,
) -> Proof {
    let mut labels = Labels::default();
    let (consumer, id) =
        (labels.name(field::SERVICE, case.name(consumer)), labels.quote("message_id", message_id));
    let counts = [("of_this_message", deliveries.hits as f64), ("deliveries", deliveries.total as f64)];
    let [same, all] = labels.figures(case, "deliveries of one message", Signal::Spans, Unit::Count, counts);
    Proof {
        claim: say!(
            "since the onset, {} of {} sampled deliveries to {} were of message {}.",
            same,
            all,
            consumer,
            id
        ),
        gist: None,
    }
}

/// What one program uses of its host.
pub fn hog(case: &Case, hog: &Finding) -> Option<Proof> {
    let (track, Proof { claim, gist }) = (case.telemetry.track(hog)?, metric(case, hog.shift()?)?);
    let mut labels = Labels::default();
    let (process, host) =
        (labels.name("process", case.name(track.owner)), labels.name("host", case.name(track.host?)));
    let on = say!("{} runs on {}.", process, host).citing(&labels.alone(
        case,
        "where a program runs",
        Signal::Metrics,
    ));
    Some(Proof { claim: Sentence::join("{} {}", [claim, on]), gist })
}
