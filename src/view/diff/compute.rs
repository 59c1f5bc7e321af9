//! The ways to compare a row with the baseline's.

use anyhow::{Context, Result, bail};

use super::Measured;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Compute {
    /// The change of the share, in points.
    Delta,
    /// The same, ordered by its size.
    #[default]
    DeltaAbs,
    Ratio,
    /// The difference of the periods, each times its factor: the baseline's, then the other's.
    Weighted(i32, i32),
}

impl Compute {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim().to_lowercase();
        let (method, factors) = text.split_once(':').map_or((&*text, None), |(method, rest)| (method, Some(rest)));
        Ok(match (method, factors) {
            ("delta", None) => Self::Delta,
            ("delta-abs", None) => Self::DeltaAbs,
            ("ratio", None) => Self::Ratio,
            ("wdiff", factors) => {
                let factor = |text: &str| text.trim().parse().ok().filter(|&factor| factor != 0);
                let factors = factors.and_then(|factors| factors.split_once(','));
                let factors = factors.and_then(|(old, new)| factor(old).zip(factor(new)));
                let (old, new) = factors.context("wdiff needs two whole weights other than 0, as in wdiff:1,2")?;
                Self::Weighted(old, new)
            }
            ("cycles", _) => bail!("'cycles' is not supported: basic blocks are not profiled"),
            _ => bail!("'{text}' is not delta, delta-abs, ratio or wdiff:OLD,NEW"),
        })
    }

    /// The column's header and width.
    pub(super) fn column(self) -> (&'static str, usize) {
        match self {
            Self::Delta => ("Delta", 7),
            Self::DeltaAbs => ("Delta Abs", 7),
            Self::Ratio => ("Ratio", 14),
            Self::Weighted(..) => ("Weighted diff", 14),
        }
    }

    /// `None` if it needs a baseline that is not there.
    pub(super) fn value(self, old: Measured, new: Measured) -> Option<f64> {
        match self {
            Self::Delta | Self::DeltaAbs => Some(new.percent() - old.percent()),
            _ if old.period == 0 => None,
            Self::Ratio => Some(new.period as f64 / old.period as f64),
            Self::Weighted(old_factor, new_factor) => {
                Some(new.period as f64 * f64::from(new_factor) - old.period as f64 * f64::from(old_factor))
            }
        }
    }

    /// Rows with a greater one come first.
    pub(super) fn rank(self, old: Measured, new: Measured) -> f64 {
        let value = self.value(old, new).unwrap_or(f64::NEG_INFINITY);
        if self == Self::DeltaAbs { value.abs() } else { value }
    }

    pub(super) fn format(self, value: f64) -> String {
        match self {
            Self::Delta | Self::DeltaAbs => format!("{value:+.2}%"),
            Self::Ratio => format!("{value:14.6}"),
            Self::Weighted(..) => format!("{value:14.0}"),
        }
    }

    pub(super) fn formula(self, old: Measured, new: Measured) -> String {
        let (was, is) = (old.period, new.period);
        match self {
            Self::Delta | Self::DeltaAbs => {
                format!("({is} * 100 / {}) - ({was} * 100 / {})", new.total.period, old.total.period)
            }
            Self::Ratio => format!("{is} / {was}"),
            Self::Weighted(old_factor, new_factor) => format!("({is} * {new_factor}) - ({was} * {old_factor})"),
        }
    }

    /// Whether the change is more than sampling noise explains.
    pub(super) fn is_real(self, old: Measured, new: Measured) -> bool {
        match self {
            Self::Delta | Self::DeltaAbs => old.share_differs(new),
            _ => old.period_differs(new, self.factors()),
        }
    }

    /// In points of the share for a delta, and otherwise in percent of the old period.
    pub(super) fn growth(self, old: Measured, new: Measured) -> f64 {
        let [old_factor, new_factor] = self.factors();
        match self {
            Self::Delta | Self::DeltaAbs => new.percent() - old.percent(),
            _ => 100.0 * (new.period as f64 * new_factor / (old.period as f64 * old_factor) - 1.0),
        }
    }

    fn factors(self) -> [f64; 2] {
        if let Self::Weighted(old, new) = self { [old.into(), new.into()] } else { [1.0; 2] }
    }
}
