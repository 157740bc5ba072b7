//! The service map: who calls whom since the onset, with the suspect lit.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
};

use inquest_core::{
    Call, Entity, EntityKind, Report, Suspect, Unit,
    format::{clip, quantity},
    wording,
};
use maud::{Html, html};

use super::layers::{Place, arrange};

/// More than this cannot be read at a glance.
const MAX_NODES: usize = 16;
const MAX_NAME: usize = 22;
/// In pixels.
const NODE_HEIGHT: f64 = 40.0;
/// Leaves room above a box for its kind.
const ROW: f64 = 68.0;
const LANE: f64 = 12.0;
const MIN_GAP: f64 = 48.0;
const MAX_GAP: f64 = 120.0;
const WIDTH: f64 = 860.0;
const LETTER: f64 = 7.5;
/// A few calls always fail. An edge is drawn as failing from this share on.
const FAILING_SHARE: f64 = 0.05;

#[derive(Clone, Copy)]
struct Grid {
    node_width: f64,
    gap: f64,
}

impl Grid {
    fn left(self, column: usize) -> f64 {
        column as f64 * (self.node_width + self.gap)
    }
}

pub fn map(report: &Report) -> Html {
    let calls: Vec<_> = report.calls.iter().filter(|call| call.caller() != call.callee()).collect();
    let suspect = report.suspects.first().map(|suspect| drawn_as(suspect, &calls));
    let mut entities = nearest_first(&calls, suspect.clone());
    let omitted = entities.len().saturating_sub(MAX_NODES);
    entities.truncate(MAX_NODES);
    entities.sort_unstable();

    let index = |entity: Entity| entities.binary_search(&entity).ok();
    let (edges, drawn): (Vec<_>, Vec<&Call>) =
        calls.iter().filter_map(|call| Some(((index(call.caller())?, index(call.callee())?), *call))).unzip();
    let layers = arrange(entities.len(), &edges, ROW, LANE);
    let longest = entities.iter().map(|entity| entity.name.chars().count()).max().unwrap_or(0);
    let node_width = longest.clamp(15, MAX_NAME) as f64 * LETTER + 20.0;
    let gap =
        ((WIDTH - node_width) / (layers.columns as f64 - 1.0) - node_width).floor().clamp(MIN_GAP, MAX_GAP);
    let grid = Grid { node_width, gap };
    let width = grid.left(layers.columns) - gap + 8.0;
    html! {
        div.map.scroll tabindex="0" role="group" aria-label="Service map" {
            svg width=(width) viewBox={ "-4 0 " (width) " " (layers.height) } .wide[width > WIDTH * 0.8] .vast[width > WIDTH * 1.25] {
                @for tone in ["calm", "lit", "failing"] {
                    marker id={ "arrow-" (tone) } class=(tone) viewBox="0 0 8 8" refX="7" refY="4" markerWidth="8"
                        markerHeight="8" markerUnits="userSpaceOnUse" orient="auto-start-reverse" {
                        path d="M0 .5 8 4 0 7.5Z" {}
                    }
                }
                @for ((call, route), (from, to)) in drawn.iter().zip(&layers.routes).zip(&edges) {
                    @let tone = match is_failing(call.errors, call.count) {
                        true => "failing",
                        false if Some(call.callee()) == suspect => "lit",
                        false => "calm",
                    };
                    @let arrow = format!("url(#arrow-{tone})");
                    @let forward = layers.nodes[*from].column < layers.nodes[*to].column;
                    path class={ "edge " (tone) } d=(curve(route, grid))
                        marker-end=[forward.then_some(&arrow)] marker-start=[(!forward).then_some(&arrow)] {
                        title { (call.caller) " → " (call.callee) ": " (call.errors) " of " (call.count) " calls failed" }
                    }
                }
                @for (entity, place) in entities.iter().zip(&layers.nodes) {
                    (node(report, &calls, entity, *place, grid))
                }
            }
        }
        @if omitted > 0 {
            p.note { (omitted) " boxes further from the suspect are left out." }
        }
    }
}

fn node(report: &Report, calls: &[&Call], entity: &Entity, place: Place, grid: Grid) -> Html {
    let received = calls.iter().filter(|call| call.callee() == *entity);
    let (count, errors) =
        received.fold((0, 0), |(count, errors), call| (count + call.count, errors + call.errors));
    let suspect = report.suspects.first().filter(|suspect| drawn_as(suspect, calls) == *entity);
    let (tone, caption) = match suspect {
        Some(suspect) if report.cause().is_some() && !report.disputed => {
            ("cause", wording::kind(suspect.kind).to_owned())
        }
        Some(_) => ("suspect", "suspect, unproven".to_owned()),
        None if is_failing(errors, count) => {
            ("failing", format!("{} failed", quantity(errors as f64 / count as f64, Unit::Share)))
        }
        None if count == 0 => ("calm", "entry point".to_owned()),
        None if count == 1 => ("calm", "1 call".to_owned()),
        None => ("calm", format!("{} calls", quantity(count as f64, Unit::Count))),
    };
    let (x, y) = (grid.left(place.column), place.y - NODE_HEIGHT / 2.0);
    html! {
        g class={ "node " (tone) } transform={ "translate(" (x) " " (y) ")" } {
            title { (wording::entity(entity)) }
            @if entity.kind != EntityKind::Service { text.kind x="10" y="-6" { (wording::entity_kind(entity.kind)) } }
            rect width=(grid.node_width) height=(NODE_HEIGHT) rx="8" {}
            text.name x="10" y="17" { (clip(&entity.name, MAX_NAME)) }
            text.caption x="10" y="32" { (caption) }
        }
    }
}

/// An instance has no box of its own, so its service's is lit.
fn drawn_as(suspect: &Suspect, calls: &[&Call]) -> Entity {
    let has_box = calls.iter().any(|call| call.caller() == suspect.entity || call.callee() == suspect.entity);
    suspect.service.as_ref().filter(|_| !has_box).map_or_else(|| suspect.entity.clone(), Entity::service)
}

fn is_failing(errors: u64, count: u64) -> bool {
    errors > 0 && errors as f64 >= count as f64 * FAILING_SHARE
}

/// Every entity: nearest to the suspect first, and among equals the one with the most failed calls.
fn nearest_first(calls: &[&Call], suspect: Option<Entity>) -> Vec<Entity> {
    let mut neighbours: BTreeMap<Entity, Vec<(Reverse<u64>, Entity)>> = BTreeMap::new();
    for call in calls {
        neighbours.entry(call.caller()).or_default().push((Reverse(call.errors), call.callee()));
        neighbours.entry(call.callee()).or_default().push((Reverse(call.errors), call.caller()));
    }
    let mut order = Vec::from_iter(suspect.clone());
    let mut seen = BTreeSet::from_iter(suspect);
    let mut next = 0;
    while let Some(entity) = order.get(next) {
        let mut near = neighbours.remove(entity).unwrap_or_default();
        near.sort_unstable();
        order.extend(near.into_iter().map(|(_, entity)| entity).filter(|entity| seen.insert(entity.clone())));
        next += 1;
    }
    order.extend(neighbours.into_keys());
    order
}

/// Leaves one box on its right, runs straight along each lane, and enters the other box on its left.
fn curve(route: &[Place], grid: Grid) -> String {
    let mut path = String::new();
    for pair in route.windows(2) {
        let to = grid.left(pair[1].column);
        let (from, bend) = (to - grid.gap, to - grid.gap / 2.0);
        let (y0, y1) = (pair[0].y, pair[1].y);
        let verb = if path.is_empty() { 'M' } else { 'L' };
        let _ = write!(path, "{verb}{from} {y0}C{bend} {y0} {bend} {y1} {} {y1}H{to}", to - 6.0);
    }
    path
}
