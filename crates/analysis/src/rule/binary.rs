//! Arithmetic, comparisons, and `and`, `or` and `unless`, with vector matching.

use std::collections::BTreeMap;

use inquest_core::Unit;
use promql_parser::parser::{
    BinaryExpr, Expr, LabelModifier, VectorMatchCardinality, token, value::ValueType,
};

use super::{
    Labels, RuleError,
    evaluate::Evaluator,
    syntax,
    vector::{ABSENT, Quantity, Series, Vector, first_present, grouping},
};

/// The two sides of an operator for one series of its result.
pub struct Pair {
    pub labels: Labels,
    pub left: Vec<f64>,
    pub right: Vec<f64>,
    pub sources: Vec<usize>,
}

impl Evaluator<'_> {
    pub fn binary(&self, binary: &BinaryExpr, times: &[i64]) -> Result<Vector, RuleError> {
        let is_or = binary.op.id() == token::T_LOR;
        // A collector often keeps fewer metrics than Prometheus. A side that only qualifies the other can be spared.
        let (left, right) = match (self.vector(&binary.lhs, times), self.vector(&binary.rhs, times)) {
            (Ok(left), Err(RuleError::NotHeld(_))) if binary.op.is_set_operator() || adds_labels(binary) => {
                return Ok(left);
            }
            (Err(RuleError::NotHeld(_)), Ok(right))
                if is_or && !syntax::selectors(&binary.rhs).is_empty() =>
            {
                return Ok(right);
            }
            (left, right) => (left?, right?),
        };
        if binary.op.is_set_operator() {
            return Ok(combine(binary, left, right));
        }
        let is_difference = binary.op.id() == token::T_SUB && is_same_series(&binary.lhs, &binary.rhs);
        if !is_difference {
            left.quantity.check_known().and(right.quantity.check_known())?;
        }

        let series = pairs(binary, &left, &right).into_iter().map(|pair| {
            let values = pair.left.iter().zip(&pair.right).map(|(left, right)| apply(binary, *left, *right));
            Series { values: values.collect(), labels: pair.labels, sources: pair.sources }
        });
        Ok(Vector { series: series.collect(), quantity: quantity(binary, &left.quantity, &right.quantity) })
    }
}

/// Such as `… * on (instance) group_left (nodename) node_uname_info`, which multiplies by one.
pub fn adds_labels(binary: &BinaryExpr) -> bool {
    let is_info = |name: &str| ["_info", "_labels", "_owner"].iter().any(|suffix| name.ends_with(suffix));
    let selectors = syntax::selectors(&binary.rhs);
    binary.op.id() == token::T_MUL
        && !selectors.is_empty()
        && selectors.into_iter().all(|selector| syntax::metric_name(selector).is_some_and(is_info))
}

/// Such as `x` and `x offset 10m`.
fn is_same_series(left: &Expr, right: &Expr) -> bool {
    let [left, right] = [left, right].map(|side| syntax::selector(syntax::without_parens(side)));
    left.zip(right).is_some_and(|(left, right)| left.name == right.name && left.matchers == right.matchers)
}

pub fn is_scalar(expr: &Expr) -> bool {
    expr.value_type() == ValueType::Scalar
}

pub fn has_scalar(binary: &BinaryExpr) -> bool {
    is_scalar(&binary.lhs) || is_scalar(&binary.rhs)
}

pub fn pairs(binary: &BinaryExpr, left: &Vector, right: &Vector) -> Vec<Pair> {
    let card = binary.modifier.as_ref().map(|modifier| &modifier.card);
    let has_scalar = has_scalar(binary);
    let is_right_many = is_scalar(&binary.lhs) || matches!(card, Some(VectorMatchCardinality::OneToMany(_)));
    let (many, one) = if is_right_many { (right, left) } else { (left, right) };
    let key = |series: &Series| if has_scalar { Labels::new() } else { matching(binary, series) };
    let partners = index(one, key);
    // A counter of errors is born with the first error. Until then their share is zero, not unknown.
    let is_share = binary.op.id() == token::T_DIV
        && !has_scalar
        && left.quantity.is_tally()
        && right.quantity.is_tally();

    let pair = |series: &Series| {
        let partners = partners.get(&key(series))?;
        let labels = match card.and_then(VectorMatchCardinality::labels) {
            Some(copied) => {
                let copied = grouping(&partners[0].labels, Some(&LabelModifier::Include(copied.clone())));
                series.labels.clone().into_iter().chain(copied).collect()
            }
            None if has_scalar => series.labels.clone(),
            None => key(series),
        };
        let partner = |index| first_present(partners.iter().copied(), index).unwrap_or(ABSENT);
        let others = (0..series.values.len()).map(partner).collect();
        let (mut left, right): (Vec<f64>, Vec<f64>) =
            if is_right_many { (others, series.values.clone()) } else { (series.values.clone(), others) };
        left.iter_mut().filter(|value| is_share && value.is_nan()).for_each(|value| *value = 0.0);
        let sources = series.sources.iter().chain(partners.iter().flat_map(|partner| &partner.sources));
        Some(Pair { labels, left, right, sources: sources.copied().collect() })
    };
    many.series.iter().filter_map(pair).collect()
}

fn matching(binary: &BinaryExpr, series: &Series) -> Labels {
    match binary.modifier.as_ref().and_then(|modifier| modifier.matching.as_ref()) {
        None => series.labels.clone(),
        modifier => grouping(&series.labels, modifier),
    }
}

fn index(vector: &Vector, key: impl Fn(&Series) -> Labels) -> BTreeMap<Labels, Vec<&Series>> {
    let mut index: BTreeMap<_, Vec<_>> = BTreeMap::new();
    vector.series.iter().for_each(|series| index.entry(key(series)).or_default().push(series));
    index
}

fn combine(binary: &BinaryExpr, left: Vector, right: Vector) -> Vector {
    let is_or = binary.op.id() == token::T_LOR;
    let (mut filtered, other) = if is_or { (right, left) } else { (left, right) };
    let partners = index(&other, |series| matching(binary, series));
    for series in &mut filtered.series {
        let partners = partners.get(&matching(binary, series)).map_or(&[][..], Vec::as_slice);
        for (index, value) in series.values.iter_mut().enumerate() {
            if first_present(partners.iter().copied(), index).is_some() != (binary.op.id() == token::T_LAND) {
                *value = ABSENT;
            }
        }
    }
    if !is_or {
        return filtered;
    }
    // `x or vector(0)` is one series, whichever side gives each value.
    let mut union = other;
    union.quantity.counter = union.quantity.counter.or(filtered.quantity.counter);
    for series in filtered.series {
        match union.series.iter_mut().find(|known| known.labels == series.labels) {
            Some(known) => {
                known
                    .values
                    .iter_mut()
                    .zip(series.values)
                    .for_each(|(known, value)| *known = known.max(value));
                known.sources.extend(series.sources);
            }
            None => union.series.push(series),
        }
    }
    union
}

fn apply(binary: &BinaryExpr, left: f64, right: f64) -> f64 {
    let holds = match binary.op.id() {
        _ if left.is_nan() || right.is_nan() => return ABSENT,
        token::T_ADD => return left + right,
        token::T_SUB => return left - right,
        token::T_MUL => return left * right,
        token::T_DIV => return left / right,
        token::T_MOD => return left % right,
        token::T_POW => return left.powf(right),
        token::T_ATAN2 => return left.atan2(right),
        token::T_GTR => left > right,
        token::T_GTE => left >= right,
        token::T_LSS => left < right,
        token::T_LTE => left <= right,
        token::T_EQLC => left == right,
        _ => left != right,
    };
    match holds {
        _ if binary.return_bool() => f64::from(holds),
        true if is_scalar(&binary.lhs) => right,
        true => left,
        false => ABSENT,
    }
}

fn quantity(binary: &BinaryExpr, left: &Quantity, right: &Quantity) -> Quantity {
    let plain = Quantity::of(Unit::Plain);
    let is_number = |quantity: &Quantity| matches!(quantity.unit, Unit::Plain | Unit::Count);
    let has_scalar = has_scalar(binary);
    let known = Quantity { counter: None, ..if *left == plain { right } else { left }.clone() };
    match binary.op.id() {
        token::T_ADD | token::T_SUB => known,
        _ if binary.op.is_comparison_operator() && !binary.return_bool() => known,
        token::T_MUL if adds_labels(binary) => left.clone(),
        token::T_MUL | token::T_DIV if has_scalar => Quantity { is_scaled: true, ..known },
        token::T_DIV if left.is_scaled || right.is_scaled || left.per_second != right.per_second => plain,
        token::T_DIV if left.unit == right.unit || is_number(left) && is_number(right) => {
            Quantity::of(Unit::Share)
        }
        token::T_DIV if is_number(right) => Quantity::of(left.unit),
        _ => plain,
    }
}
