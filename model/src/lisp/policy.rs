//! Optimisation policies. None of them changes what a conforming form means.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::datum::{Datum, list};
use crate::choices::Choices;

/// The standard's qualities, in the order of [`Policy::levels`].
pub(super) const QUALITIES: [&str; 5] = ["speed", "safety", "debug", "space", "compilation-speed"];
const LEVELS: usize = 4;

/// A level for each of the standard's optimisation qualities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Policy {
    #[serde(skip_serializing_if = "Level::is_neutral")]
    speed: Level,
    #[serde(skip_serializing_if = "Level::is_neutral")]
    safety: Level,
    #[serde(skip_serializing_if = "Level::is_neutral")]
    debug: Level,
    #[serde(skip_serializing_if = "Level::is_neutral")]
    space: Level,
    #[serde(skip_serializing_if = "Level::is_neutral")]
    compilation_speed: Level,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u8")]
struct Level(u8);

impl Level {
    const NEUTRAL: Self = Self(1);

    fn is_neutral(&self) -> bool {
        *self == Self::NEUTRAL
    }
}

impl Default for Level {
    fn default() -> Self {
        Self::NEUTRAL
    }
}

impl TryFrom<u8> for Level {
    type Error = &'static str;

    fn try_from(level: u8) -> Result<Self, Self::Error> {
        if usize::from(level) < LEVELS { Ok(Self(level)) } else { Err("a level is 0, 1, 2 or 3") }
    }
}

impl Policy {
    const COUNT: usize = LEVELS.pow(QUALITIES.len() as u32);

    /// Every policy, the neutral one first.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self::numbered)
    }

    /// Any policy.
    pub fn random(choices: &mut Choices) -> Self {
        Self::numbered(choices.usize(..Self::COUNT))
    }

    /// Policies with fewer qualities away from neutral, boldest first.
    pub fn simpler(self) -> impl Iterator<Item = Self> {
        let without_one = (0..QUALITIES.len()).map(move |quality| {
            let mut levels = self.levels();
            levels[quality] = Level::NEUTRAL;
            Self::from_levels(levels)
        });
        let short_of_neutral = without_one.filter(|policy| !policy.is_neutral());
        [Self::default()].into_iter().chain(short_of_neutral).filter(move |policy| *policy != self)
    }

    /// Each quality that is not neutral, as `low speed` or `high debug`.
    pub fn features(self) -> impl Iterator<Item = String> {
        let changed = QUALITIES.into_iter().zip(self.levels()).filter(|(_, it)| !it.is_neutral());
        changed.map(|(name, level)| format!("{} {name}", if level.0 == 0 { "low" } else { "high" }))
    }

    /// Whether every quality is 1.
    pub fn is_neutral(&self) -> bool {
        *self == Self::default()
    }

    /// The `optimize` specifier that names every quality, since Lisps differ in their defaults.
    pub fn specifier(self) -> Datum {
        let qualities = QUALITIES.into_iter().zip(self.levels());
        list!["optimize"].with(qualities.map(|(name, level)| list![name, i128::from(level.0)]))
    }

    fn numbered(number: usize) -> Self {
        let digit = |place: usize| number / LEVELS.pow(place as u32);
        Self::from_levels(std::array::from_fn(|place| Level(((digit(place) + 1) % LEVELS) as u8)))
    }

    fn levels(self) -> [Level; 5] {
        [self.speed, self.safety, self.debug, self.space, self.compilation_speed]
    }

    fn from_levels([speed, safety, debug, space, compilation_speed]: [Level; 5]) -> Self {
        Self { speed, safety, debug, space, compilation_speed }
    }
}

impl Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let qualities = QUALITIES.into_iter().zip(self.levels());
        let qualities: Vec<_> =
            qualities.map(|(name, level)| format!("{name} {}", level.0)).collect();
        f.write_str(&qualities.join(", "))
    }
}
