//! Where a value falls along an axis, and which values get a tick.

use super::PlotError;

/// Values are held within this, so that their differences cannot overflow.
const HUGE: f64 = 1e300;
/// A range narrower than this share of its ends is treated as a constant.
const RESOLUTION: f64 = 1e-7;
/// The most intervals between ticks.
const INTERVALS: f64 = 8.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Spacing {
    #[default]
    Linear,
    Log,
}

impl Spacing {
    /// Log if no value is negative and the positive ones span over three decades.
    pub fn suiting(values: &[f64]) -> Self {
        let decades = extremes(values.iter().filter_map(|&v| Self::Log.coordinate(v)));
        match decades {
            Some((low, high)) if high - low > 3.0 && !values.iter().any(|&v| v < 0.0) => Self::Log,
            _ => Self::Linear,
        }
    }

    /// The value or its logarithm, if such an axis can show it.
    pub fn coordinate(self, value: f64) -> Option<f64> {
        let coordinate = match self {
            Self::Linear => value,
            Self::Log => value.log10(),
        };
        coordinate.is_finite().then(|| coordinate.clamp(-HUGE, HUGE))
    }
}

/// The stretch of coordinates that an axis shows. It is never empty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    spacing: Spacing,
    low: f64,
    high: f64,
}

pub(super) struct Tick {
    pub fraction: f64,
    pub label: String,
}

impl Scale {
    /// From one coordinate to another, widened if they are too close to tell apart.
    pub fn new(spacing: Spacing, low: f64, high: f64) -> Self {
        let size = low.abs().max(high.abs());
        let margin = match spacing {
            Spacing::Log if high - low < RESOLUTION => 0.5,
            Spacing::Linear if size < 1.0 / HUGE => 1.0,
            Spacing::Linear if high - low < RESOLUTION * size => 0.1 * size,
            _ => 0.0,
        };
        Self { spacing, low: low - margin, high: high + margin }
    }

    /// Exactly from one value to another.
    pub fn between(spacing: Spacing, from: f64, to: f64) -> Result<Self, PlotError> {
        match (spacing.coordinate(from), spacing.coordinate(to)) {
            (Some(low), Some(high)) if from < to => Ok(Self::new(spacing, low, high)),
            _ => Err(PlotError::Range { from, to }),
        }
    }

    /// Just wide enough for those of the values that it can show.
    pub fn covering(spacing: Spacing, values: impl IntoIterator<Item = f64>) -> Self {
        let coordinates = values.into_iter().filter_map(|v| spacing.coordinate(v));
        let (low, high) = extremes(coordinates).unwrap_or((0.0, 1.0));
        Self::new(spacing, low, high)
    }

    /// With room at each end, so that the data stays off the frame.
    pub fn padded(self) -> Self {
        let margin = 0.04 * (self.high - self.low);
        Self::new(self.spacing, self.low - margin, self.high + margin)
    }

    /// 0 at the low end and 1 at the high end.
    pub fn fraction(&self, value: f64) -> Option<f64> {
        Some(self.fraction_at(self.spacing.coordinate(value)?))
    }

    pub fn fraction_at(&self, coordinate: f64) -> f64 {
        // Beyond this bound a line leaves the frame at the same pixel, and clipping loses digits.
        ((coordinate - self.low) / (self.high - self.low)).clamp(-1e9, 1e9)
    }

    pub fn ticks(&self) -> Vec<Tick> {
        let ticks: Vec<(f64, f64)> = (self.round_values().into_iter())
            .filter_map(|value| Some((value, self.fraction(value)?)))
            .filter(|(_, fraction)| (-1e-9..=1.0 + 1e-9).contains(fraction))
            .collect();
        let plain = |value: f64| value == 0.0 || (0.99e-3..1e6).contains(&value.abs());
        let scientific = !ticks.iter().all(|&(value, _)| plain(value));
        let tick = |(value, fraction)| Tick { fraction, label: label(value, scientific) };
        ticks.into_iter().map(tick).collect()
    }

    fn round_values(&self) -> Vec<f64> {
        let Self { spacing, low, high } = *self;
        let power = |exponent: f64| 10_f64.powf(exponent);
        match spacing {
            Spacing::Linear => multiples(low, high, round_step(high - low)).collect(),
            Spacing::Log if high - low < 1.0 => {
                let (low, high) = (power(low), power(high));
                Self::covering(Spacing::Linear, [low, high]).round_values()
            }
            Spacing::Log if high - low < 2.5 => multiples(low - 1.0, high, 1.0)
                .flat_map(|decade| [1.0, 2.0, 5.0].map(|digit| digit * power(decade)))
                .collect(),
            Spacing::Log => {
                multiples(low, high, round_step(high - low).max(1.0)).map(power).collect()
            }
        }
    }
}

fn extremes(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    (values.map(|value| (value, value))).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// The least of 1, 2 or 5 times a power of ten that crosses `span` in few enough steps.
fn round_step(span: f64) -> f64 {
    let least = span / INTERVALS;
    let power = 10_f64.powf(least.log10().floor());
    let digit = [1.0, 2.0, 5.0].into_iter().find(|d| d * power >= least);
    digit.unwrap_or(10.0) * power
}

/// The multiples of `step` that enclose the range.
fn multiples(low: f64, high: f64, step: f64) -> impl Iterator<Item = f64> {
    ((low / step).floor() as i64..=(high / step).ceil() as i64).map(move |k| k as f64 * step)
}

fn label(value: f64, scientific: bool) -> String {
    let rounded: f64 = format!("{value:.10e}").parse().unwrap_or(value);
    if scientific && rounded != 0.0 && !(0.1..=100.0).contains(&rounded) {
        format!("{rounded:e}")
    } else {
        rounded.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(spacing: Spacing, from: f64, to: f64) -> String {
        let ticks = Scale::between(spacing, from, to).unwrap().ticks();
        let labels: Vec<_> = ticks.into_iter().map(|tick| tick.label).collect();
        labels.join(" ")
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(labels(Spacing::Linear, -0.1, 0.4), "-0.1 0 0.1 0.2 0.3 0.4");
        assert_eq!(labels(Spacing::Linear, 0.0, 9e-9), "0 2e-9 4e-9 6e-9 8e-9");
        assert_eq!(labels(Spacing::Log, 1e-17, 2.0), "1e-15 1e-10 1e-5 1");
        assert_eq!(labels(Spacing::Log, 0.15, 6.0), "0.2 0.5 1 2 5");
        assert_eq!(labels(Spacing::Log, 1.0, 6.0), "1 2 3 4 5 6");
    }

    #[test]
    fn only_wide_unsigned_data_suits_a_log_scale() {
        assert_eq!(Spacing::suiting(&[0.0, 1e-6, 1.0]), Spacing::Log);
        assert_eq!(Spacing::suiting(&[0.0, 0.1, 1.0]), Spacing::Linear);
        assert_eq!(Spacing::suiting(&[-1.0, 1e-6, 1.0]), Spacing::Linear);
    }
}
