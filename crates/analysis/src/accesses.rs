//! What is wrong with a load or a store.

use std::fmt;

use cubinspect_model::{Access, AccessCost, AccessUnknown};

use crate::site::Site;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Conflict { ways: u32 },
    Sectors(AccessCost),
    ParameterStride,
    Unknown,
}

impl Fault {
    pub fn of(access: &Access) -> Fault {
        match (access.ways, access.cost()) {
            (Some(ways), _) => Fault::Conflict { ways },
            (None, Some(cost)) => Fault::Sectors(cost),
            _ if access.unknown == Some(AccessUnknown::ParameterStride) => Fault::ParameterStride,
            _ => Fault::Unknown,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mean = |value: f64| (value * 100.0).round() / 100.0;
        match self {
            Fault::Conflict { ways } => write!(f, "{ways}-way bank conflict"),
            Fault::Sectors(cost) => {
                write!(f, "{} sectors instead of {}", mean(cost.transactions), mean(cost.ideal))
            }
            Fault::ParameterStride => AccessUnknown::ParameterStride.fmt(f),
            Fault::Unknown => f.write_str("an unknown cost"),
        }
    }
}

/// `shared load in a loop at k.cu:25`.
pub fn describe_place(access: &Access) -> String {
    format!("{}{}", access.kind(), Site::new(access.loop_depth, access.location.as_ref()))
}
