//! The service map, drawn: who calls whom since the onset, and the path from the suspect to the alert.

use std::fmt::Write;

use inquest_core::{
    Entity, EntityKind, Report, Unit,
    format::{clip, quantity},
    wording,
};
use maud::{Html, html};

use super::{
    layers::{Place, arrange},
    topology::{Edge, Topology},
};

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

/// Nothing where neither the suspect nor the alert's subject is joined to anything.
pub fn map(report: &Report) -> Option<Html> {
    let topology = Some(Topology::of(report)).filter(Topology::is_relevant)?;
    let Topology { entities, edges, omitted, .. } = &topology;
    let layers =
        arrange(entities.len(), &Vec::from_iter(edges.iter().map(|edge| (edge.from, edge.to))), ROW, LANE);
    let longest = entities.iter().map(|entity| entity.name.chars().count()).max().unwrap_or(0);
    let node_width = longest.clamp(15, MAX_NAME) as f64 * LETTER + 20.0;
    let gap =
        ((WIDTH - node_width) / (layers.columns as f64 - 1.0) - node_width).floor().clamp(MIN_GAP, MAX_GAP);
    let grid = Grid { node_width, gap };
    let width = grid.left(layers.columns) - gap + 8.0;
    Some(html! {
        div.map.scroll tabindex="0" role="group" aria-label="Service map" {
            svg width=(width) viewBox={ "-4 0 " (width) " " (layers.height) } .wide[width > WIDTH * 0.8] .vast[width > WIDTH * 1.25] {
                @for tone in ["calm", "lit", "failing"] {
                    marker id={ "arrow-" (tone) } class=(tone) viewBox="0 0 8 8" refX="7" refY="4" markerWidth="8"
                        markerHeight="8" markerUnits="userSpaceOnUse" orient="auto-start-reverse" {
                        path d="M0 .5 8 4 0 7.5Z" {}
                    }
                }
                @for (one, route) in edges.iter().zip(&layers.routes) {
                    @let is_forward = layers.nodes[one.from].column < layers.nodes[one.to].column;
                    (edge(entities, one, &curve(route, grid), is_forward))
                }
                @for (entity, place) in entities.iter().zip(&layers.nodes) {
                    (node(report, &topology, entity, *place, grid))
                }
            }
        }
        @if edges.iter().any(|edge| edge.is_on_path) || *omitted > 0 {
            p.note {
                @if edges.iter().any(|edge| edge.is_on_path) { "The wide band joins the first suspect to the alert. " }
                @if *omitted > 0 { (omitted) " boxes further from the suspect are left out." }
            }
        }
    })
}

fn edge(entities: &[Entity], edge: &Edge, curve: &str, is_forward: bool) -> Html {
    let tone = match edge.call {
        Some(call) if is_failing(call.errors, call.count) => "failing",
        _ if edge.is_on_path => "lit",
        _ => "calm",
    };
    let (arrow, from, to) = (format!("url(#arrow-{tone})"), &entities[edge.from], &entities[edge.to]);
    html! {
        @if edge.is_on_path { path.band d=(curve) {} }
        path class={ "edge " (tone) @if edge.call.is_none() { " untraced" } } d=(curve)
            marker-end=[is_forward.then_some(&arrow)] marker-start=[(!is_forward).then_some(&arrow)] {
            title { @match edge.call {
                Some(call) => { (from) " → " (to) ": " (call.errors) " of " (call.count) " calls failed" }
                None => { (from) " is affected by " (to) }
            } }
        }
    }
}

fn node(report: &Report, topology: &Topology, entity: &Entity, place: Place, grid: Grid) -> Html {
    let received = report.calls.iter().filter(|call| call.callee() == *entity && call.caller() != *entity);
    let (count, errors) =
        received.fold((0, 0), |(count, errors), call| (count + call.count, errors + call.errors));
    let suspect = report.suspects.first().filter(|_| topology.suspect.as_ref() == Some(entity));
    let hop = report.chain.iter().find(|hop| hop.entity == *entity && !hop.trouble.is_empty());
    let (tone, caption) = match (suspect, hop) {
        (Some(suspect), _) if report.cause().is_some() && !report.disputed => {
            ("cause", wording::kind(suspect.kind).to_owned())
        }
        (Some(_), _) => ("suspect", "suspect, unproven".to_owned()),
        _ if is_failing(errors, count) => {
            ("failing", format!("{} failed", quantity(errors as f64 / count as f64, Unit::Share)))
        }
        (None, Some(hop)) => ("failing", hop.trouble.clone()),
        _ if count == 1 => ("calm", "1 call".to_owned()),
        _ if count > 1 => ("calm", format!("{} calls", quantity(count as f64, Unit::Count))),
        _ if report.calls.iter().any(|call| call.caller() == *entity) => ("calm", "entry point".to_owned()),
        _ => ("calm", "not in traces".to_owned()),
    };
    let (x, y) = (grid.left(place.column), place.y - NODE_HEIGHT / 2.0);
    html! {
        g class={ "node " (tone) } transform={ "translate(" (x) " " (y) ")" } {
            title { (wording::entity(entity)) }
            @if entity.kind != EntityKind::Service { text.kind x="10" y="-6" { (wording::entity_kind(entity.kind)) } }
            @if topology.subject.as_ref() == Some(entity) {
                text.kind.alert x=(grid.node_width - 8.0) y="-6" text-anchor="end" { "alert" }
            }
            rect width=(grid.node_width) height=(NODE_HEIGHT) rx="8" {}
            text.name x="10" y="17" { (clip(&entity.name, MAX_NAME)) }
            text.caption x="10" y="32" { (caption) }
        }
    }
}

fn is_failing(errors: u64, count: u64) -> bool {
    errors > 0 && errors as f64 >= count as f64 * FAILING_SHARE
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
