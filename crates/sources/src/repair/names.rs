//! Span names that hold a raw path, such as `GET /posts/some-title`, become templates: `GET /posts/{*}`.
//! A template in a filter becomes a pattern again, so that totals count every name that it stands for.

use foldhash::{HashMap, HashSet};
use inquest_core::{Cell, Condition, Sample, Span, Table, Test, TextId, field};

/// No framework writes a route so, which tells our templates from names that were sent as templates.
const WILDCARD: &str = "{*}";
const ROUTE: &str = "attribute.http.route";
/// A position in a path is a parameter if it has this many values and most of them are rare.
const MANY_VALUES: usize = 20;
const RARE_CALLS: f64 = 2.0;
/// Or if it has more values than any service has routes under one prefix.
const TOO_MANY_VALUES: usize = 200;
/// Among a parameter's values, one with this share of the calls is a route of its own, such as `/posts/new`.
const ROUTE_SHARE: f64 = 0.1;
/// Later segments are left as they are, which bounds the work on a very long name.
const MAX_SEGMENTS: usize = 12;

/// A service, how many segments a name has, and those before the position.
type Position = (String, usize, String);

/// The positions that are parameters, each with the values that are kept even so.
#[derive(Default, Clone)]
pub struct Templates(HashMap<Position, HashSet<String>>);

/// What comes before the path, such as a method, and then the path's segments.
fn segments(name: &str) -> Option<Vec<&str>> {
    let segments: Vec<&str> = name.split('/').collect();
    // `package.Service/Method` is no path, however many methods there are.
    let is_rpc = matches!(segments[..], [service, _] if service.contains('.') && !service.contains(' '));
    (segments.len() > 1 && !is_rpc).then_some(segments)
}

fn position(service: &str, segments: &[&str], index: usize) -> Position {
    (service.to_owned(), segments.len(), segments[..index].join("/"))
}

/// Whether templates are worth learning: some path occurs only once.
pub fn has_rare_path(sample: &Sample) -> bool {
    let mut counts = HashMap::<TextId, usize>::default();
    for span in sample.traces.iter().flat_map(|trace| &trace.spans) {
        *counts.entry(span.name).or_default() += 1;
    }
    counts.into_iter().any(|(name, count)| count == 1 && segments(sample.text(name)).is_some())
}

impl Templates {
    /// From tables of spans by service and name. A row with no count is one span.
    pub fn learn<'t>(tables: impl IntoIterator<Item = &'t Table>) -> Self {
        let mut counts = HashMap::default();
        for (table, row) in
            tables.into_iter().flat_map(|table| (0..table.rows.len()).map(move |row| (table, row)))
        {
            let [service, name] =
                [field::SERVICE, field::NAME].map(|column| table.text(row, column).unwrap_or_default());
            counts.entry((service, name)).or_insert(table.number(row, "count").unwrap_or(1.0));
        }
        let mut names: Vec<_> = counts
            .into_iter()
            .filter_map(|((service, name), count)| Some((service, segments(name)?, count)))
            .collect();
        let mut templates = Self::default();
        for index in 1..=MAX_SEGMENTS {
            names.retain(|(_, segments, _)| index < segments.len());
            let mut calls = HashMap::<Position, HashMap<&str, f64>>::default();
            for (service, segments, count) in &names {
                *calls
                    .entry(position(service, segments, index))
                    .or_default()
                    .entry(segments[index])
                    .or_default() += count;
            }
            templates.0.extend(
                calls.into_iter().filter_map(|(position, calls)| Some((position, kept_values(&calls)?))),
            );
            names.iter_mut().for_each(|(service, segments, _)| templates.collapse(service, segments, index));
        }
        templates
    }

    fn collapse(&self, service: &str, segments: &mut [&str], index: usize) {
        if self.0.get(&position(service, segments, index)).is_some_and(|kept| !kept.contains(segments[index]))
        {
            segments[index] = WILDCARD;
        }
    }

    pub fn apply(&self, sample: &mut Sample) {
        let is_route: Vec<bool> = sample.attributes.iter().map(|(name, _)| name == ROUTE).collect();
        let route = |span: &Span| {
            span.attributes.iter().copied().find(|id| is_route.get(*id as usize) == Some(&true))
        };
        let (mut traces, mut renamed, mut added) =
            (std::mem::take(&mut sample.traces), HashMap::default(), HashMap::default());
        for span in traces.iter_mut().flat_map(|trace| &mut trace.spans) {
            let route = route(span);
            span.name = *renamed.entry((span.resource, span.name, route)).or_insert_with(|| {
                let route = route.and_then(|id| sample.attributes[id as usize].1.text());
                let Some(template) =
                    self.template(sample.service(span.resource), sample.text(span.name), route)
                else {
                    return span.name;
                };
                *added.entry(template).or_insert_with_key(|template: &String| {
                    sample.texts.push(template.clone());
                    sample.texts.len() as TextId - 1
                })
            });
        }
        sample.traces = traces;
    }

    /// Nothing if the name is right as it is.
    fn template(&self, service: &str, name: &str, route: Option<&str>) -> Option<String> {
        let is_parameter = |segment: &str| segment.starts_with([':', '{', '<', '[']);
        let mut segments = segments(name)?;
        let route: Vec<&str> = route.into_iter().flat_map(|route| route.split('/')).collect();
        for index in 1..segments.len().min(MAX_SEGMENTS + 1) {
            if route.len() != segments.len() || route[index] == "*" {
                self.collapse(service, &mut segments, index);
            } else if is_parameter(route[index]) && !is_parameter(segments[index]) {
                segments[index] = WILDCARD;
            }
        }
        Some(segments.join("/")).filter(|template| template != name)
    }
}

/// Nothing unless these are the values of a parameter.
fn kept_values(calls: &HashMap<&str, f64>) -> Option<HashSet<String>> {
    let rare = calls.values().filter(|count| **count <= RARE_CALLS).count();
    let is_parameter = calls.len() >= TOO_MANY_VALUES || calls.len() >= MANY_VALUES && rare * 2 > calls.len();
    let least = (calls.values().sum::<f64>() * ROUTE_SHARE).max(RARE_CALLS + 1.0);
    is_parameter.then(|| {
        calls.iter().filter(|(_, count)| **count >= least).map(|(value, _)| (*value).to_owned()).collect()
    })
}

/// Turns a condition that names a template into one that a backend can answer.
pub fn expand(condition: &mut Condition) {
    let names = match &condition.test {
        Test::Is(name) => std::slice::from_ref(name),
        Test::In(names) => names,
        _ => return,
    };
    let names: Vec<&str> = names.iter().filter_map(Cell::text).collect();
    if condition.field == field::NAME && names.iter().any(|name| name.contains(WILDCARD)) {
        let pattern = |name: &&str| name.split(WILDCARD).map(regex::escape).collect::<Vec<_>>().join("[^/]*");
        condition.test = Test::Matches(names.iter().map(pattern).collect::<Vec<_>>().join("|"));
    }
}

#[cfg(test)]
mod tests {
    use inquest_core::Column;

    use super::*;

    #[test]
    fn many_rare_values_make_a_parameter_in_a_path_but_not_among_an_rpc_services_methods() {
        for (prefix, expected) in [
            ("GET /a", Some("GET /a/{*}")),
            ("shop.Cart/Add", Some("shop.Cart/Add/{*}")),
            ("shop.Cart", None),
        ] {
            let rows = (0..MANY_VALUES).map(|value| vec![format!("{prefix}/{value}").into()]).collect();
            let templates = Templates::learn([&Table { columns: vec![Column::label(field::NAME)], rows }]);
            assert_eq!(templates.template("", &format!("{prefix}/new"), None).as_deref(), expected);
        }
    }
}
