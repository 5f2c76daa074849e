//! What the user states of a launch beyond its block: the grid and the integer arguments.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::ValueError;
use crate::{Arguments, Dim3};

/// Estimates of work compare only where these are equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProblemSize {
    pub grid: Option<Dim3>,
    /// By the index of the parameter, from 0.
    pub arguments: BTreeMap<u16, i64>,
}

impl ProblemSize {
    pub fn is_empty(&self) -> bool {
        self.grid.is_none() && self.arguments.is_empty()
    }

    pub fn set_argument(&mut self, Argument { index, value }: Argument) {
        self.arguments.insert(index, value);
    }

    /// What `later` states wins.
    pub fn overlay(&mut self, later: &ProblemSize) {
        self.grid = later.grid.or(self.grid);
        self.arguments.extend(&later.arguments);
    }

    /// `None` if there are more than [`Arguments::MAX`].
    pub fn packed_arguments(&self) -> Option<Arguments> {
        let mut packed = Arguments::default();
        self.arguments.iter().try_for_each(|(&index, &value)| packed.set(index, value)).ok()?;
        Some(packed)
    }
}

/// `INDEX=VALUE`, as `--argument` takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    pub index: u16,
    pub value: i64,
}

impl FromStr for Argument {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Argument, ValueError> {
        let parse = || {
            let (index, value) = text.split_once('=')?;
            let value = value.trim().replace('_', "").parse().ok()?;
            Some(Argument { index: index.trim().parse().ok()?, value })
        };
        let wanted =
            "an argument; write the parameter's index, from 0, and an integer, as in 3=4096";
        parse().ok_or_else(|| ValueError::new(text, wanted))
    }
}
