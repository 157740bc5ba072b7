//! Function calls.

use inquest_core::Unit;
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use promql_parser::parser::{Call, Expr, value::ValueType};
use regex::RegexBuilder;

use super::{
    RuleError,
    evaluate::Evaluator,
    syntax,
    vector::{ABSENT, Quantity, Series, Vector, first_present},
};

/// Far more than a pattern for a label needs.
const MAX_REGEX_BYTES: usize = 1 << 20;
/// Each `label_replace` or `label_join` could otherwise multiply a label's length.
const MAX_LABEL_BYTES: usize = 1024;

impl Evaluator<'_> {
    pub fn call(&self, call: &Call, times: &[i64]) -> Result<Vector, RuleError> {
        let name = call.func.name;
        let arguments: Vec<&Expr> =
            call.args.args.iter().map(|argument| syntax::without_parens(argument)).collect();
        let of_type =
            |wanted| arguments.iter().copied().filter(move |argument| argument.value_type() == wanted);
        let scalars: Vec<_> =
            of_type(ValueType::Scalar).map(|scalar| self.scalar(scalar, times)).collect::<Result<_, _>>()?;
        let parameter = scalars.first().map_or(&[][..], Vec::as_slice);
        let clock = || Vector::scalar(times.iter().map(|time| *time as f64).collect(), Unit::Seconds);

        if let Some(range) = of_type(ValueType::Matrix).next() {
            let matrix = self.matrix(range, times)?;
            return match name {
                "absent_over_time" => {
                    self.absent(&self.over_range("present_over_time", matrix, &[], times)?)
                }
                _ => self.over_range(name, matrix, parameter, times),
            };
        }
        let mut vector = match (name, of_type(ValueType::Vector).next()) {
            ("histogram_quantile", Some(buckets)) => {
                return self.histogram_quantile(parameter, buckets, times);
            }
            ("vector", _) => return Ok(Vector::scalar(parameter.to_vec(), Unit::Plain)),
            (_, Some(vector)) => self.vector(vector, times)?,
            (_, None) => clock(),
        };
        match name {
            "absent" => return self.absent(&vector),
            "label_replace" | "label_join" => {
                return relabel(name, &arguments, &mut vector.series).map(|()| vector);
            }
            _ => vector.quantity.check_known()?,
        }
        Ok(match name {
            "time" | "sort" | "sort_desc" | "sort_by_label" | "sort_by_label_desc" => vector,
            "scalar" => only_series(vector, times.len()),
            "clamp" => vector.map(|index, value| value.max(parameter[index]).min(scalars[1][index])),
            "clamp_min" => vector.map(|index, value| value.max(parameter[index])),
            "clamp_max" => vector.map(|index, value| value.min(parameter[index])),
            "round" => vector.map(|index, value| {
                let nearest = parameter.get(index).unwrap_or(&1.0);
                (value / nearest + 0.5).floor() * nearest
            }),
            "abs" => vector.map(|_, value| value.abs()),
            "ceil" => vector.map(|_, value| value.ceil()),
            "floor" => vector.map(|_, value| value.floor()),
            _ => {
                let function = unitless(name).ok_or_else(|| RuleError::Unsupported(format!("`{name}`")))?;
                Vector { quantity: Quantity::of(Unit::Plain), ..vector.map(|_, value| function(value)) }
            }
        })
    }

    /// A series that was never seen may be one that is not collected here, so its absence proves nothing.
    fn absent(&self, vector: &Vector) -> Result<Vector, RuleError> {
        let first = vector.series.first().ok_or_else(|| self.why_empty())?;
        let value = |index| if first_present(&vector.series, index).is_some() { ABSENT } else { 1.0 };
        let series = Series {
            values: (0..first.values.len()).map(value).collect(),
            sources: vector.series.iter().flat_map(|series| series.sources.iter().copied()).collect(),
            ..Series::default()
        };
        Ok(Vector { series: vec![series], quantity: Quantity::of(Unit::Count) })
    }
}

fn only_series(vector: Vector, times: usize) -> Vector {
    let value = |index: usize| {
        let mut present =
            vector.series.iter().map(|series| series.values[index]).filter(|value| !value.is_nan());
        present.next().filter(|_| present.next().is_none()).unwrap_or(ABSENT)
    };
    Vector::scalar((0..times).map(value).collect(), vector.quantity.unit)
}

fn unitless(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "sqrt" => f64::sqrt,
        "exp" => f64::exp,
        "ln" => f64::ln,
        "log2" => f64::log2,
        "log10" => f64::log10,
        "sgn" => |value| if value == 0.0 { 0.0 } else { value.signum() },
        "minute" => |time| calendar(time, |utc| utc.minute()),
        "hour" => |time| calendar(time, |utc| utc.hour()),
        "day_of_week" => |time| calendar(time, |utc| utc.weekday().to_sunday_zero_offset()),
        "day_of_month" => |time| calendar(time, |utc| utc.day()),
        "month" => |time| calendar(time, |utc| utc.month()),
        _ => return None,
    })
}

fn calendar(seconds: f64, part: fn(DateTime) -> i8) -> f64 {
    Timestamp::from_second(seconds as i64).map_or(ABSENT, |time| part(Offset::UTC.to_datetime(time)).into())
}

fn relabel(name: &str, arguments: &[&Expr], all: &mut [Series]) -> Result<(), RuleError> {
    let unsupported = || RuleError::Unsupported(format!("`{name}` with these arguments"));
    let strings = arguments.iter().filter_map(|argument| match argument {
        Expr::StringLiteral(string) => Some(string.val.as_str()),
        _ => None,
    });
    let strings: Vec<&str> = strings.collect();
    let [target, text, sources @ ..] = &strings[..] else { return Err(unsupported()) };
    let pattern = match (name, sources) {
        ("label_replace", [_, pattern]) => {
            let regex = RegexBuilder::new(&format!("^(?s:{pattern})$")).size_limit(MAX_REGEX_BYTES).build();
            Some(regex.map_err(|_| unsupported())?)
        }
        _ => None,
    };
    for Series { labels, .. } in all {
        let values: Vec<&str> =
            sources.iter().map(|label| labels.get(*label).map_or("", String::as_str)).collect();
        let value = match &pattern {
            Some(pattern) if !pattern.is_match(values[0]) => continue,
            Some(pattern) => pattern.replace(values[0], *text).into_owned(),
            None => values.join(text),
        };
        match value.len() {
            0 => labels.remove(*target),
            1..=MAX_LABEL_BYTES => labels.insert((*target).to_owned(), value),
            _ => return Err(RuleError::TooLarge),
        };
    }
    Ok(())
}
