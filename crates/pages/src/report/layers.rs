//! Places a directed graph in columns, after Sugiyama, Tagawa and Toda (1981): break cycles, rank by the longest
//! path, reserve a lane wherever an edge crosses a column, then order each column by its neighbours' mean height.

const ORDERING_PASSES: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Place {
    pub column: usize,
    /// Of the centre, from the top.
    pub y: f64,
}

pub struct Layers {
    pub nodes: Vec<Place>,
    /// For each edge, the places that it passes from left to right, both ends included.
    pub routes: Vec<Vec<Place>>,
    pub columns: usize,
    pub height: f64,
}

/// No edge may join a node to itself. `node` and `lane` are the heights that each takes up in a column.
pub fn arrange(count: usize, edges: &[(usize, usize)], node: f64, lane: f64) -> Layers {
    let mut column_of = rank(count, edges);
    let mut routes = Vec::new();
    for &(from, to) in edges {
        let (left, right) = if column_of[from] < column_of[to] { (from, to) } else { (to, from) };
        let first_lane = column_of.len();
        column_of.extend(column_of[left] + 1..column_of[right]);
        routes.push([left].into_iter().chain(first_lane..column_of.len()).chain([right]).collect::<Vec<_>>());
    }

    let mut columns = vec![Vec::new(); column_of.iter().max().map_or(0, |last| last + 1)];
    for (slot, &column) in column_of.iter().enumerate() {
        columns[column].push(slot);
    }
    let mut neighbours = vec![Vec::new(); column_of.len()];
    for pair in routes.iter().flat_map(|route| route.windows(2)) {
        neighbours[pair[0]].push(pair[1]);
        neighbours[pair[1]].push(pair[0]);
    }

    let size = |slot: usize| if slot < count { node } else { lane };
    let needed = |column: &[usize]| column.iter().map(|&slot| size(slot)).sum::<f64>();
    let height = columns.iter().map(|column| needed(column)).fold(0.0, f64::max);
    let mut y = vec![height / 2.0; column_of.len()];
    for _ in 0..ORDERING_PASSES {
        for column in &mut columns {
            let pull = |slot: usize| match neighbours[slot].as_slice() {
                [] => height,
                near => near.iter().map(|&other| y[other]).sum::<f64>() / near.len() as f64,
            };
            let mut wanted: Vec<_> = column.iter().map(|&slot| (pull(slot), slot)).collect();
            wanted.sort_by(|a, b| a.0.total_cmp(&b.0));
            let room = needed(column);
            let middle = wanted.iter().map(|(pull, _)| pull).sum::<f64>() / wanted.len() as f64;
            let mut top = (middle - room / 2.0).min(height - room).max(0.0);
            for (position, (_, slot)) in wanted.into_iter().enumerate() {
                column[position] = slot;
                y[slot] = top + size(slot) / 2.0;
                top += size(slot);
            }
        }
    }

    let place = |slot: usize| Place { column: column_of[slot], y: y[slot].round() };
    Layers {
        nodes: (0..count).map(place).collect(),
        routes: routes.into_iter().map(|route| route.into_iter().map(place).collect()).collect(),
        columns: columns.len(),
        height,
    }
}

/// Takes the node with the fewest callers still unranked, so a cycle is cut where it costs least.
fn rank(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let mut ranks: Vec<Option<usize>> = vec![None; count];
    for _ in 0..count {
        let waiting = |node| edges.iter().filter(|&&(from, to)| to == node && ranks[from].is_none()).count();
        let entered = |node| edges.iter().any(|&(from, to)| to == node && ranks[from].is_some());
        let unranked = (0..count).filter(|&node| ranks[node].is_none());
        let Some(next) = unranked.min_by_key(|&node| (waiting(node), !entered(node))) else { break };
        let ranked_neighbours = edges.iter().filter_map(|&(from, to)| match (from == next, to == next) {
            (true, _) => ranks[to],
            (_, true) => ranks[from],
            _ => None,
        });
        ranks[next] = Some(ranked_neighbours.max().map_or(0, |rank| rank + 1));
    }
    ranks.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cycles_and_long_edges_leave_no_two_things_in_one_place() {
        let edges = [(0, 1), (1, 2), (2, 1), (2, 3), (0, 3), (3, 0), (0, 4), (4, 2)];
        let layers = arrange(6, &edges, 40.0, 10.0);
        let mut places = layers.nodes.clone();
        for route in &layers.routes {
            assert!(route.windows(2).all(|pair| pair[0].column + 1 == pair[1].column), "{route:?}");
            places.extend(&route[1..route.len() - 1]);
        }
        for (index, place) in places.iter().enumerate() {
            assert!((0.0..=layers.height).contains(&place.y));
            let apart = |other: &Place| other.column != place.column || (other.y - place.y).abs() >= 10.0;
            assert!(places[..index].iter().all(apart), "{places:?}");
        }
    }
}
