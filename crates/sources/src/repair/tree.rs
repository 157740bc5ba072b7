//! A trace's spans as a tree, by their indexes.

use foldhash::HashMap;
use inquest_core::Span;

pub const SECOND: i64 = 1_000_000_000;

/// Each span's parent, if that is in the trace.
pub fn parents(spans: &[Span]) -> Vec<Option<usize>> {
    let indexes: HashMap<u64, usize> = spans.iter().map(|span| span.id).zip(0..).collect();
    spans.iter().map(|span| indexes.get(&span.parent).copied().filter(|_| span.parent != 0)).collect()
}

/// The spans whose parent is not in the trace.
pub fn orphans(spans: &[Span], parents: &[Option<usize>]) -> Vec<usize> {
    (0..spans.len()).filter(|index| spans[*index].parent != 0 && parents[*index].is_none()).collect()
}

/// Parents before their children. Spans that descend from themselves are left out.
pub fn top_down(parents: &[Option<usize>]) -> Vec<usize> {
    let (mut order, mut children) = (Vec::new(), vec![Vec::new(); parents.len()]);
    for (index, parent) in parents.iter().enumerate() {
        parent.map_or(&mut order, |parent| &mut children[parent]).push(index);
    }
    let mut next = 0;
    while let Some(&index) = order.get(next) {
        order.append(&mut children[index]);
        next += 1;
    }
    order
}

/// Each span's furthest ancestor, or itself.
pub fn tops(parents: &[Option<usize>]) -> Vec<usize> {
    let mut tops: Vec<usize> = (0..parents.len()).collect();
    for index in top_down(parents) {
        tops[index] = parents[index].map_or(index, |parent| tops[parent]);
    }
    tops
}

pub fn end(span: &Span) -> i64 {
    span.start.saturating_add(span.nanos)
}
